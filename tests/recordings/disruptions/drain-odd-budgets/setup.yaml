zones: ['a:1', 'b:1', 'c:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: bare-1
      labels: {app: bare}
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
    kind: Pod
    metadata:
      name: bare-2
      labels: {app: bare}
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
    metadata: {name: bare}
    spec:
      selector:
        matchLabels: {app: bare}
      maxUnavailable: 1
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: task}
    spec:
      template:
        metadata:
          labels: {app: task}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
          restartPolicy: Never
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: task}
    spec:
      selector:
        matchLabels: {app: task}
      minAvailable: 50%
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
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: db}
    spec:
      selector:
        matchLabels: {app: db}
      minAvailable: 1
- placeOn: [b1]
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
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      replicas: 2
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
    metadata: {name: both}
    spec:
      selector:
        matchExpressions:
        - key: app
          operator: In
          values: [web, api]
      minAvailable: 70%
