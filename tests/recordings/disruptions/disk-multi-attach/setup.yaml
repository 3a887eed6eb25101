zones: ['a:1', 'b:1']
stages:
- placeOn: [b1]
  diskDriver: true
- placeOn: [a1]
  objects:
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: surge}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 1Gi}
      csi: {driver: disk.lab.local, volumeHandle: surge}
      storageClassName: disk
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: surge}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 1Gi}
      storageClassName: disk
      volumeName: surge
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: surge}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: surge}
      template:
        metadata:
          labels: {app: surge}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            volumeMounts:
            - {name: data, mountPath: /data}
          volumes:
          - name: data
            persistentVolumeClaim: {claimName: surge}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: same-node}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 1Gi}
      csi: {driver: disk.lab.local, volumeHandle: same-node}
      storageClassName: disk
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: same-node}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 1Gi}
      storageClassName: disk
      volumeName: same-node
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: same-node}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: same-node}
      template:
        metadata:
          labels: {app: same-node}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            volumeMounts:
            - {name: data, mountPath: /data}
          volumes:
          - name: data
            persistentVolumeClaim: {claimName: same-node}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: recreate}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 1Gi}
      csi: {driver: disk.lab.local, volumeHandle: recreate}
      storageClassName: disk
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: recreate}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 1Gi}
      storageClassName: disk
      volumeName: recreate
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: recreate}
    spec:
      replicas: 1
      strategy: {type: Recreate}
      selector:
        matchLabels: {app: recreate}
      template:
        metadata:
          labels: {app: recreate}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            volumeMounts:
            - {name: data, mountPath: /data}
          volumes:
          - name: data
            persistentVolumeClaim: {claimName: recreate}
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
          nodeSelector: {kubernetes.io/hostname: a1}
          containers:
          - name: main
            image: lab.local/busybox:1
            volumeMounts:
            - {name: data, mountPath: /data}
          volumes:
          - name: data
            persistentVolumeClaim: {claimName: db}
