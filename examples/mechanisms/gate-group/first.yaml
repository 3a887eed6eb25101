apiVersion: batch/v1
kind: Job
metadata: {name: first}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata: {labels: {app: first, queue: batch}}
    spec:
      restartPolicy: Never
      containers:
      - name: first
        image: example.com/first:1
        resources: {requests: {cpu: 1}}
