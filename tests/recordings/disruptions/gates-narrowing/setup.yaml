zones: ['a:1', 'b:1', 'c:1']
stages:
- objects:
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: high}
    value: 1000
- placeOn: [c1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: filler}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: filler}
      template:
        metadata:
          labels: {app: filler}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 1500m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          nodeSelector: {kubernetes.io/hostname: c1}
