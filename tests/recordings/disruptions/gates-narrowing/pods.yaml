apiVersion: v1
kind: Pod
metadata:
  name: zoned
  labels: {app: zoned}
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
  - {name: example.com/a}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: topology.kubernetes.io/zone
            operator: In
            values: [a, b]
---
apiVersion: v1
kind: Pod
metadata:
  name: free
  labels: {app: free}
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
  - {name: example.com/a}
---
apiVersion: v1
kind: Pod
metadata:
  name: urgent
  labels: {app: urgent}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: '1', memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 1
  priorityClassName: high
  nodeSelector: {kubernetes.io/hostname: c1}
  schedulingGates:
  - {name: example.com/a}
