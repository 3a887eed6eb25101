apiVersion: v1
kind: Pod
metadata:
  name: hangs
  labels: {app: hangs}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
    livenessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 2
      failureThreshold: 2
      initialDelaySeconds: 2
