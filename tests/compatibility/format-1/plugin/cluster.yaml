# By requests `busy` is the emptier node; by measured use it is the fuller.
apiVersion: v1
kind: Node
metadata: {name: busy}
status: {allocatable: {cpu: "4", memory: 8Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: calm}
status: {allocatable: {cpu: "4", memory: 8Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: standby}
spec:
  nodeName: calm
  containers:
  - {name: main, image: standby, resources: {requests: {cpu: "2", memory: 4Gi}}}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - {name: main, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}
status: {phase: Pending}
