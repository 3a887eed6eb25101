zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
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
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      selector:
        matchLabels: {app: web}
      maxUnavailable: 1
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 1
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
