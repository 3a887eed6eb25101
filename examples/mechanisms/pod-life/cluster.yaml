apiVersion: v1
kind: Node
metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers:
      - {name: migrate, image: "example.com/migrate:1"}
      - {name: proxy, image: "example.com/proxy:1", restartPolicy: Always}
      containers:
      - name: web
        image: example.com/web:1
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
        startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, failureThreshold: 30}
        livenessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}  # alone, it would kill it at 6 s
        lifecycle: {preStop: {sleep: {seconds: 5}}}  # it serves on while its endpoint is removed
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 8080}]}
