apiVersion: v1
kind: Pod
metadata:
  name: fits
  labels: {app: fits}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
  nodeName: a1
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
      requests: {cpu: '1', memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
  nodeName: a1
---
apiVersion: v1
kind: Pod
metadata:
  name: wrong-zone
  labels: {app: wrong-zone}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
  nodeName: a1
  nodeSelector: {topology.kubernetes.io/zone: b}
---
apiVersion: v1
kind: Pod
metadata:
  name: same-port
  labels: {app: same-port}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
    ports:
    - {containerPort: 8080, hostPort: 8080}
  nodeName: a1
