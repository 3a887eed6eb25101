zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: eager}
    spec:
      template:
        metadata:
          labels: {app: eager}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
          restartPolicy: Never
          terminationGracePeriodSeconds: 15
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: patient}
    spec:
      podReplacementPolicy: Failed
      template:
        metadata:
          labels: {app: patient}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
          restartPolicy: Never
          terminationGracePeriodSeconds: 15
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: fragile}
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels: {app: fragile}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
          restartPolicy: Never
          terminationGracePeriodSeconds: 15
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: tolerant}
    spec:
      backoffLimit: 0
      podFailurePolicy:
        rules:
        - action: Ignore
          onPodConditions:
          - {type: DisruptionTarget}
      template:
        metadata:
          labels: {app: tolerant}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
          restartPolicy: Never
          terminationGracePeriodSeconds: 15
