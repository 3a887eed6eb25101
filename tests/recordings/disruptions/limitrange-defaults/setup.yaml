zones: ['a:1']
stages:
- objects:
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
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
- objects:
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: defaults}
    spec:
      limits:
      - type: Container
        defaultRequest: {cpu: 800m}
        max: {cpu: '1'}
