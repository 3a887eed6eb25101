zones: ['a:1']
stages:
- atSecond: 45
  objects:
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: forbid}
    spec:
      schedule: '* * * * *'
      concurrencyPolicy: Forbid
      jobTemplate:
        spec:
          template:
            metadata:
              labels: {app: forbid}
            spec:
              containers:
              - name: main
                image: lab.local/busybox:1
                resources:
                  requests: {cpu: 100m, memory: 64Mi}
              restartPolicy: Never
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: replace}
    spec:
      schedule: '* * * * *'
      concurrencyPolicy: Replace
      jobTemplate:
        spec:
          template:
            metadata:
              labels: {app: replace}
            spec:
              containers:
              - name: main
                image: lab.local/busybox:1
                resources:
                  requests: {cpu: 100m, memory: 64Mi}
              restartPolicy: Never
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: allow}
    spec:
      schedule: '* * * * *'
      concurrencyPolicy: Allow
      jobTemplate:
        spec:
          template:
            metadata:
              labels: {app: allow}
            spec:
              containers:
              - name: main
                image: lab.local/busybox:1
                resources:
                  requests: {cpu: 100m, memory: 64Mi}
              restartPolicy: Never
