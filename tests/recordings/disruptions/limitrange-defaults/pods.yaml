apiVersion: v1
kind: Pod
metadata:
  name: greedy
  labels: {app: greedy}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m}
      limits: {cpu: '2'}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
