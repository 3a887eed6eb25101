zones: ['a:1', 'b:1']
stages:
- placeOn: [b1]
  diskDriver: true
- placeOn: [a1]
  objects:
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: db}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 1Gi}
      csi: {driver: disk.lab.local, volumeHandle: db}
      storageClassName: disk
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: db}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 1Gi}
      storageClassName: disk
      volumeName: db
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: db}
      template:
        metadata:
          labels: {app: db}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            volumeMounts:
            - {name: data, mountPath: /data}
          volumes:
          - name: data
            persistentVolumeClaim: {claimName: db}
