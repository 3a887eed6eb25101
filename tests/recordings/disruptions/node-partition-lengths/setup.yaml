zones: ['a:1', 'b:1', 'c:1', 'd:1', 'e:1']
stages:
- objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: on-a1}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: on-a1}
      template:
        metadata:
          labels: {app: on-a1}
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
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: on-b1}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: on-b1}
      template:
        metadata:
          labels: {app: on-b1}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          nodeSelector: {kubernetes.io/hostname: b1}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: on-c1}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: on-c1}
      template:
        metadata:
          labels: {app: on-c1}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          nodeSelector: {kubernetes.io/hostname: c1}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: on-d1}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: on-d1}
      template:
        metadata:
          labels: {app: on-d1}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          nodeSelector: {kubernetes.io/hostname: d1}
