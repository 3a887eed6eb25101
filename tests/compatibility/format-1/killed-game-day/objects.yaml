/api/v1/nodes:
- apiVersion: v1
  kind: Node
  metadata:
    labels: {kubernetes.io/hostname: n1, pool: general}
    name: n1
  spec: {unschedulable: true}
- apiVersion: v1
  kind: Node
  metadata:
    labels: {kubernetes.io/hostname: n2, pool: spare}
    name: n2
  spec:
    taints:
    - {effect: NoSchedule, key: repair, value: now}
/apis/apps/v1/namespaces/default/deployments:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations: {deployment.kubernetes.io/revision: '1', k8s-twin/game-day: 7395acb44fc779f9}
    name: extra
  spec:
    progressDeadlineSeconds: 600
    replicas: 0
    revisionHistoryLimit: 10
    selector:
      matchLabels: {app: extra}
    strategy:
      rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
      type: RollingUpdate
    template:
      metadata:
        labels: {app: extra}
      spec:
        containers:
        - image: shop:1
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 0
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations: {deployment.kubernetes.io/revision: '2'}
    name: idle
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels: {app: idle}
    strategy:
      rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
      type: RollingUpdate
    template:
      metadata:
        labels: {app: idle}
      spec:
        containers:
        - image: shop:2
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 0
/apis/apps/v1/namespaces/default/replicasets:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations: {deployment.kubernetes.io/desired-replicas: '1', deployment.kubernetes.io/max-replicas: '2',
      deployment.kubernetes.io/revision: '2'}
    labels: {app: idle, pod-template-hash: 545c5fc876}
    name: idle-545c5fc876
  spec:
    replicas: 1
    selector:
      matchLabels: {app: idle, pod-template-hash: 545c5fc876}
    template:
      metadata:
        labels: {app: idle, pod-template-hash: 545c5fc876}
      spec:
        containers:
        - image: shop:2
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 0
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations: {deployment.kubernetes.io/desired-replicas: '0', deployment.kubernetes.io/max-replicas: '0',
      deployment.kubernetes.io/revision: '1'}
    labels: {app: idle, pod-template-hash: 7db7958969}
    name: idle-7db7958969
  spec:
    replicas: 0
    selector:
      matchLabels: {app: idle, pod-template-hash: 7db7958969}
    template:
      metadata:
        labels: {app: idle, pod-template-hash: 7db7958969}
      spec:
        containers:
        - image: shop:1
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 0
/apis/coordination.k8s.io/v1/namespaces/default/leases:
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata: {name: k8s-twin-gameday}
  spec: {acquireTime: '2026-12-25T19:52:25.038618Z', holderIdentity: 7395acb44fc779f9, leaseDurationSeconds: 30,
    renewTime: '2026-12-25T19:52:25.038618Z'}
