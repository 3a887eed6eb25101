apiVersion: v1
kind: Pod
metadata:
  name: doomed
  labels: {app: doomed}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
  schedulingGates:
  - {name: example.com/quota}
---
apiVersion: v1
kind: Pod
metadata:
  name: too-big
  labels: {app: too-big}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: '3', memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
  schedulingGates:
  - {name: example.com/quota}
