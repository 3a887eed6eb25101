zones: ['a:1', 'b:1']
stages:
- objects:
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: local}
    provisioner: kubernetes.io/no-provisioner
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: small-a}
    spec:
      capacity: {storage: 1Gi}
      accessModes: [ReadWriteOnce]
      storageClassName: local
      local: {path: /var/log}
      nodeAffinity:
        required:
          nodeSelectorTerms:
          - matchExpressions:
            - key: kubernetes.io/hostname
              operator: In
              values: [a1]
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: large-b}
    spec:
      capacity: {storage: 10Gi}
      accessModes: [ReadWriteOnce]
      storageClassName: local
      local: {path: /var/log}
      nodeAffinity:
        required:
          nodeSelectorTerms:
          - matchExpressions:
            - key: kubernetes.io/hostname
              operator: In
              values: [b1]
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: db}
      serviceName: db
      volumeClaimTemplates:
      - metadata: {name: data}
        spec:
          accessModes: [ReadWriteOnce]
          storageClassName: local
          resources:
            requests: {storage: 5Gi}
      template:
        metadata:
          labels: {app: db}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
            volumeMounts:
            - {name: data, mountPath: /data}
