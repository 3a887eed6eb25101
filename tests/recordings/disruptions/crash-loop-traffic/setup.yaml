zones: ['a:1', 'b:1']
stages:
- objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: crashy}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: crashy}
      template:
        metadata:
          labels: {app: crashy}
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
    metadata: {name: crashy}
    spec:
      selector: {app: crashy}
      ports:
      - {port: 80, targetPort: 8080}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: hangs}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: hangs}
      template:
        metadata:
          labels: {app: hangs}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 5
            livenessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 5
              failureThreshold: 4
              initialDelaySeconds: 5
          terminationGracePeriodSeconds: 8
  - apiVersion: v1
    kind: Service
    metadata: {name: hangs}
    spec:
      selector: {app: hangs}
      ports:
      - {port: 80, targetPort: 8080}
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
