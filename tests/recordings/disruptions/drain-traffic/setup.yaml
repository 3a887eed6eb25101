zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: abrupt}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: abrupt}
      template:
        metadata:
          labels: {app: abrupt}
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
    metadata: {name: abrupt}
    spec:
      selector:
        matchLabels: {app: abrupt}
      maxUnavailable: 1
  - apiVersion: v1
    kind: Service
    metadata: {name: abrupt}
    spec:
      selector: {app: abrupt}
      ports:
      - {port: 80, targetPort: 8080}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: lingers}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: lingers}
      template:
        metadata:
          labels: {app: lingers}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
  - apiVersion: v1
    kind: Service
    metadata: {name: lingers}
    spec:
      selector: {app: lingers}
      ports:
      - {port: 80, targetPort: 8080}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: scratch}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: scratch}
      template:
        metadata:
          labels: {app: scratch}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          volumes:
          - name: tmp
            emptyDir: {}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: frozen}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: frozen}
      template:
        metadata:
          labels: {app: frozen}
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
    metadata: {name: frozen}
    spec:
      selector:
        matchLabels: {app: frozen}
      maxUnavailable: 0
- objects:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent}
    spec:
      selector:
        matchLabels: {app: agent}
      template:
        metadata:
          labels: {app: agent}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
