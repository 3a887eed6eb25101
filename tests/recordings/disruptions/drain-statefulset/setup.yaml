zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 3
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
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: db}
    spec:
      selector:
        matchLabels: {app: db}
      minAvailable: 60%
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: slow}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: slow}
      template:
        metadata:
          labels: {app: slow}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
            lifecycle:
              preStop:
                exec:
                  command: [sleep, '60']
          terminationGracePeriodSeconds: 12
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: lone}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: lone}
      template:
        metadata:
          labels: {app: lone}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
            lifecycle:
              preStop:
                exec:
                  command: [sleep, '8']
  - apiVersion: v1
    kind: Service
    metadata: {name: lone}
    spec:
      selector: {app: lone}
      ports:
      - {port: 80, targetPort: 8080}
