apiVersion: v1
kind: Pod
metadata:
  name: meshed
  labels: {app: meshed}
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
  - name: proxy
    image: lab.local/busybox:1
    restartPolicy: Always
    startupProbe:
      httpGet: {path: /, port: 8081}
      periodSeconds: 1
      failureThreshold: 60
  - name: logs
    image: lab.local/busybox:1
    restartPolicy: Always
    startupProbe:
      httpGet: {path: /, port: 8082}
      periodSeconds: 1
      failureThreshold: 60
---
apiVersion: v1
kind: Pod
metadata:
  name: hooked
  labels: {app: hooked}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
    lifecycle:
      postStart:
        exec:
          command: [sleep, '10']
---
apiVersion: batch/v1
kind: Job
metadata: {name: batch}
spec:
  template:
    metadata:
      labels: {app: batch}
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      restartPolicy: Never
      initContainers:
      - name: proxy
        image: lab.local/busybox:1
        restartPolicy: Always
        startupProbe:
          httpGet: {path: /, port: 8081}
          periodSeconds: 1
          failureThreshold: 60
