zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 2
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
  - apiVersion: v1
    kind: Pod
    metadata:
      name: bare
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
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: planned}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: planned}
      template:
        metadata:
          labels: {app: planned}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          tolerations:
          - {key: maintenance, value: planned, effect: NoExecute}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: timed}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: timed}
      template:
        metadata:
          labels: {app: timed}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          tolerations:
          - {key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: no-effect}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: no-effect}
      template:
        metadata:
          labels: {app: no-effect}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          tolerations:
          - {key: maintenance, operator: Exists}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: wrong-effect}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: wrong-effect}
      template:
        metadata:
          labels: {app: wrong-effect}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          tolerations:
          - {key: maintenance, operator: Exists, effect: NoSchedule}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: returns}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: returns}
      template:
        metadata:
          labels: {app: returns}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          nodeSelector: {kubernetes.io/hostname: a1}
          tolerations:
          - {key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 16}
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
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: patient}
    spec:
      selector:
        matchLabels: {app: patient}
      template:
        metadata:
          labels: {app: patient}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          tolerations:
          - {key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 20}
