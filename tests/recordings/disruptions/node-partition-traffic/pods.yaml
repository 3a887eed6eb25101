apiVersion: v1
kind: Pod
metadata:
  name: ends
  labels: {app: ends}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  restartPolicy: Never
  nodeSelector: {kubernetes.io/hostname: a1}
---
apiVersion: v1
kind: Pod
metadata:
  name: crashes
  labels: {app: crashes}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  nodeSelector: {kubernetes.io/hostname: a1}
