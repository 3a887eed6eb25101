zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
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
          tolerations:
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 35}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 35}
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
          tolerations:
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 35}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 35}
- placeOn: [b1]
  objects:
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
          tolerations:
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 35}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 35}
