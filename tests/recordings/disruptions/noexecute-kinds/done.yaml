apiVersion: v1
kind: Pod
metadata:
  name: done
  labels: {app: done}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  restartPolicy: Never
  nodeSelector: {kubernetes.io/hostname: a1}
