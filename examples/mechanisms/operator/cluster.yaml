apiVersion: v1
kind: Node
metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
# An operator's pods, as a dump has them.
apiVersion: v1
kind: Pod
metadata:
  name: queue-0
  labels: {app: queue}
  ownerReferences:
  - {apiVersion: example.com/v1, kind: Broker, name: queue, uid: queue, controller: true}
spec:
  nodeName: n1
  containers:
  - name: queue
    image: example.com/queue:1
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-1
  labels: {app: queue}
  ownerReferences:
  - {apiVersion: example.com/v1, kind: Broker, name: queue, uid: queue, controller: true}
spec:
  nodeName: n2
  containers:
  - name: queue
    image: example.com/queue:1
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue}
spec: {minAvailable: 1, selector: {matchLabels: {app: queue}}}
