apiVersion: v1
kind: Node
metadata: {name: n1, labels: {kubernetes.io/hostname: n1, pool: general}}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: n2, labels: {kubernetes.io/hostname: n2, pool: general}}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
# Each pod fills a node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: example.com/web:1
        resources: {requests: {cpu: 3}}
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
