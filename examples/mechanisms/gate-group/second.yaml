apiVersion: batch/v1
kind: Job
metadata: {name: second}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata: {labels: {app: second, queue: batch}}
    spec:
      restartPolicy: Never
      containers:
      - name: second
        image: example.com/second:1
        resources: {requests: {cpu: 1}}
