zones: ['a:1', 'b:1']
stages:
- placeOn: [a1]
  objects:
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: low}
    value: 10
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: middle}
    value: 20
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: high}
    value: 30
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: guarded}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: guarded}
      template:
        metadata:
          labels: {app: guarded}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 1500m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          priorityClassName: low
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: guarded}
    spec:
      selector:
        matchLabels: {app: guarded}
      minAvailable: 1
- placeOn: [b1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: exposed}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: exposed}
      template:
        metadata:
          labels: {app: exposed}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 1500m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          priorityClassName: middle
          nodeSelector: {topology.kubernetes.io/zone: b}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: urgent}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: urgent}
      template:
        metadata:
          labels: {app: urgent}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 1500m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          priorityClassName: high
