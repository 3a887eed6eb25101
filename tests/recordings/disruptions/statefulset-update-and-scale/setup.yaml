zones: ['a:1']
stages:
- objects:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: rolling}
    spec:
      replicas: 3
      selector:
        matchLabels: {app: rolling}
      serviceName: rolling
      updateStrategy:
        type: RollingUpdate
        rollingUpdate: {partition: 1}
      template:
        metadata:
          labels: {app: rolling}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: ordered}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: ordered}
      serviceName: ordered
      template:
        metadata:
          labels: {app: ordered}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: parallel}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: parallel}
      serviceName: parallel
      podManagementPolicy: Parallel
      template:
        metadata:
          labels: {app: parallel}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
