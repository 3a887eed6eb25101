apiVersion: batch/v1
kind: Job
metadata: {name: deadline}
spec:
  activeDeadlineSeconds: 20
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {app: deadline}
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      restartPolicy: Never
---
apiVersion: batch/v1
kind: Job
metadata: {name: fatal}
spec:
  backoffLimit: 1
  podFailurePolicy:
    rules:
    - action: FailJob
      onExitCodes:
        operator: In
        values: [42]
  template:
    metadata:
      labels: {app: fatal}
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      restartPolicy: Never
---
apiVersion: batch/v1
kind: Job
metadata: {name: counted}
spec:
  backoffLimit: 1
  podFailurePolicy:
    rules:
    - action: FailJob
      onExitCodes:
        operator: In
        values: [42]
  template:
    metadata:
      labels: {app: counted}
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      restartPolicy: Never
---
apiVersion: batch/v1
kind: Job
metadata: {name: in-place}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {app: in-place}
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      restartPolicy: OnFailure
