apiVersion: v1
kind: Pod
metadata:
  name: quick
  labels: {app: quick}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: instant
  labels: {app: instant}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: slow
  labels: {app: slow}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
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
  - name: other
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  restartPolicy: Never
---
apiVersion: v1
kind: Pod
metadata:
  name: on-failure
  labels: {app: on-failure}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  - name: other
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  restartPolicy: OnFailure
---
apiVersion: v1
kind: Pod
metadata:
  name: always
  labels: {app: always}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  - name: other
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
---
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
---
apiVersion: v1
kind: Pod
metadata:
  name: cautious
  labels: {app: cautious}
spec:
  containers:
  - name: main
    image: lab.local/busybox:1
    resources:
      requests: {cpu: 100m, memory: 64Mi}
    readinessProbe:
      httpGet: {path: /, port: 8080}
      periodSeconds: 3
      successThreshold: 4
