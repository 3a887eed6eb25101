zones: ['a:1', 'b:1']
stages:
- objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: paused}
    spec:
      replicas: 3
      selector:
        matchLabels: {app: paused}
      template:
        metadata:
          labels: {app: paused}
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
    metadata: {name: twice}
    spec:
      replicas: 4
      selector:
        matchLabels: {app: twice}
      template:
        metadata:
          labels: {app: twice}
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
    metadata: {name: scaled}
    spec:
      replicas: 4
      selector:
        matchLabels: {app: scaled}
      strategy:
        rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
      template:
        metadata:
          labels: {app: scaled}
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
    metadata: {name: gone}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: gone}
      template:
        metadata:
          labels: {app: gone}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
