apiVersion: apps/v1
kind: Deployment
twin:
  format: 1
  complete: true
metadata:
  name: web
  namespace: default
spec:
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - name: web
        image: example.com/web:2
        resources:
          requests:
            cpu: 1
        readinessProbe:
          periodSeconds: 1
        lost:
          env[35bef5780192]: 7918dd45076d
          readinessProbe.tcpSocket.port: e96b71a77dba
  selector:
    matchLabels:
      app: web
  replicas: 3
