# Stands for machines that you have to provide. It is for `twin run -f`, never for kubectl.
apiVersion: v1
kind: Node
metadata:
  name: one-more-node-1
  labels:
    kubernetes.io/hostname: one-more-node-1
    pool: general
spec:
  taints: []
status:
  capacity:
    cpu: 4
    memory: 8Gi
    pods: 110
  allocatable:
    cpu: 4
    memory: 8Gi
    pods: 110
