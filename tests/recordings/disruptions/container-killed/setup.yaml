zones: ['a:1']
stages:
- objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: quick}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: quick}
      template:
        metadata:
          labels: {app: quick}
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
    metadata: {name: default-probe}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: default-probe}
      template:
        metadata:
          labels: {app: default-probe}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: delayed}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: delayed}
      template:
        metadata:
          labels: {app: delayed}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              initialDelaySeconds: 15
