apiVersion: v1
kind: Pod
metadata:
  name: retried
  labels: {app: retried}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
  initContainers:
  - {name: setup, image: 'lab.local/busybox:1'}
---
apiVersion: v1
kind: Pod
metadata:
  name: never
  labels: {app: never}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
  restartPolicy: Never
  initContainers:
  - {name: setup, image: 'lab.local/busybox:1'}
