apiVersion: batch/v1
kind: Job
twin:
  format: 1
  complete: true
metadata:
  name: first
  namespace: default
spec:
  template:
    metadata:
      labels:
        app: first
        queue: batch
    spec:
      containers:
      - name: first
        image: example.com/first:1
        resources:
          requests:
            cpu: 1
      restartPolicy: Never
  parallelism: 3
  completions: 3
