apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {kubernetes.io/hostname: a1, topology.kubernetes.io/zone: a}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: a2
  labels: {kubernetes.io/hostname: a2, topology.kubernetes.io/zone: a}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a1}
spec: {drivers: [{name: disk.example.com, nodeID: a1, allocatable: {count: 2}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a2}
spec: {drivers: [{name: disk.example.com, nodeID: a2, allocatable: {count: 2}}]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  serviceName: db
  podManagementPolicy: Parallel
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      storageClassName: disk
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 10Gi}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
      - name: db
        image: example.com/db:1
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
