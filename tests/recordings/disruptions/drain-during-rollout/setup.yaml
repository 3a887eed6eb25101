zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 4
      selector:
        matchLabels: {app: web}
      strategy:
        rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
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
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      selector:
        matchLabels: {app: web}
      maxUnavailable: 25%
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      replicas: 3
      selector:
        matchLabels: {app: api}
      template:
        metadata:
          labels: {app: api}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: api}
    spec:
      selector:
        matchLabels: {app: api}
      maxUnavailable: 34%
- objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: stuck}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: stuck}
      template:
        metadata:
          labels: {app: stuck}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          initContainers:
          - name: wait
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
          nodeSelector: {kubernetes.io/hostname: a1}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: stuck}
    spec:
      selector:
        matchLabels: {app: stuck}
      minAvailable: 1
