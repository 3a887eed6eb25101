apiVersion: v1
kind: Pod
metadata:
  name: once
  labels: {app: once}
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
  restartPolicy: Never
---
apiVersion: v1
kind: Pod
metadata:
  name: clean
  labels: {app: clean}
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
  restartPolicy: OnFailure
---
apiVersion: v1
kind: Pod
metadata:
  name: never-up
  labels: {app: never-up}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
    startupProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 5
      failureThreshold: 4
