zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector:
        matchLabels: {app: web}
      template:
        metadata:
          labels: {app: web}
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
    metadata: {name: db}
    spec:
      replicas: 4
      selector:
        matchLabels: {app: db}
      serviceName: db
      template:
        metadata:
          labels: {app: db}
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
    kind: Deployment
    metadata: {name: paused}
    spec:
      replicas: 6
      selector:
        matchLabels: {app: paused}
      strategy:
        rollingUpdate: {maxSurge: 2, maxUnavailable: 1}
      template:
        metadata:
          labels: {app: paused}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 10m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          nodeSelector: {kubernetes.io/hostname: a1}
