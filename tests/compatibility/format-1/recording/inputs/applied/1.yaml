apiVersion: apps/v1
kind: Deployment
twin:
  format: 1
  complete: true
metadata:
  name: api
  namespace: default
spec:
  template:
    metadata:
      labels:
        app: api
    spec:
      containers:
      - name: main
        image: shop:1
        imagePullPolicy: IfNotPresent
        resources: {}
      schedulerName: default-scheduler
      restartPolicy: Always
      terminationGracePeriodSeconds: 0
  selector:
    matchLabels:
      app: api
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
  progressDeadlineSeconds: 600
