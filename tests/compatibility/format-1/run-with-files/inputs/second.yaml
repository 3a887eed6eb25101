apiVersion: batch/v1
kind: Job
twin:
  format: 1
  complete: true
metadata:
  name: second
  namespace: default
spec:
  template:
    metadata:
      labels:
        app: second
        queue: batch
    spec:
      containers:
      - name: second
        image: example.com/second:1
        resources:
          requests:
            cpu: 1
      restartPolicy: Never
  parallelism: 3
  completions: 3
