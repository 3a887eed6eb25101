zones: ['a:1', 'b:1', 'c:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: extended
      labels: {app: extended}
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
      - {key: one, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
      - {key: two, operator: Exists, effect: NoExecute}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: swapped
      labels: {app: swapped}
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
      - {key: one, operator: Exists, effect: NoExecute, tolerationSeconds: 20}
      - {key: two, operator: Exists, effect: NoExecute, tolerationSeconds: 40}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: saved
      labels: {app: saved}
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
      - {key: one, operator: Exists, effect: NoExecute, tolerationSeconds: 20}
      - {key: two, operator: Exists, effect: NoExecute}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: negative
      labels: {app: negative}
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
      - {key: one, operator: Exists, effect: NoExecute, tolerationSeconds: -5}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: shortened
      labels: {app: shortened}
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
      - {key: one, operator: Exists, effect: NoExecute}
      - {key: two, operator: Exists, effect: NoExecute, tolerationSeconds: 100}
- placeOn: [b1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: default}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: default}
      template:
        metadata:
          labels: {app: default}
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
    metadata: {name: impatient}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: impatient}
      template:
        metadata:
          labels: {app: impatient}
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
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: brief}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: brief}
      template:
        metadata:
          labels: {app: brief}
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
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
- placeOn: [c1]
  objects:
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
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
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
