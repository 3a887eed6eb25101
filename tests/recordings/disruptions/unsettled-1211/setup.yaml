zones: ['a:2', 'b:1']
stages:
- objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      labels: {app: web}
    spec:
      selector:
        matchLabels: {app: web}
      template:
        metadata:
          labels: {app: web}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 50m, memory: 32Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 3
              initialDelaySeconds: 0
              successThreshold: 1
            lifecycle:
              preStop:
                sleep: {seconds: 5}
          terminationGracePeriodSeconds: 15
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                preference:
                  matchExpressions:
                  - key: kubernetes.io/hostname
                    operator: In
                    values: [a1]
              - weight: 45
                preference:
                  matchExpressions:
                  - key: kubernetes.io/hostname
                    operator: In
                    values: [a2]
          tolerations:
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute,
            tolerationSeconds: 0}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute,
            tolerationSeconds: 0}
      minReadySeconds: 0
      replicas: 1
      strategy:
        rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: db
      labels: {app: db}
    spec:
      selector:
        matchLabels: {app: db}
      template:
        metadata:
          labels: {app: db}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 50m, memory: 32Mi}
            lifecycle:
              preStop:
                sleep: {seconds: 2}
          terminationGracePeriodSeconds: 15
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                preference:
                  matchExpressions:
                  - key: kubernetes.io/hostname
                    operator: In
                    values: [a1]
              - weight: 45
                preference:
                  matchExpressions:
                  - key: kubernetes.io/hostname
                    operator: In
                    values: [b1]
          tolerations:
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute,
            tolerationSeconds: 10}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute,
            tolerationSeconds: 10}
      minReadySeconds: 0
      replicas: 2
      serviceName: db
      podManagementPolicy: OrderedReady
  - apiVersion: v1
    kind: Pod
    metadata:
      name: one
      labels: {app: one}
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests: {cpu: 50m, memory: 32Mi}
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 2
          initialDelaySeconds: 7
          successThreshold: 1
      terminationGracePeriodSeconds: 30
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - key: kubernetes.io/hostname
                operator: In
                values: [a1]
          - weight: 45
            preference:
              matchExpressions:
              - key: kubernetes.io/hostname
                operator: In
                values: [b1]
      topologySpreadConstraints:
      - labelSelector:
          matchLabels: {app: one}
        topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
      tolerations:
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute,
        tolerationSeconds: 0}
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
      restartPolicy: Always
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: two
      labels: {app: two}
    spec:
      selector:
        matchLabels: {app: two}
      template:
        metadata:
          labels: {app: two}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 50m, memory: 32Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
              initialDelaySeconds: 0
              successThreshold: 3
            lifecycle:
              preStop:
                sleep: {seconds: 2}
          terminationGracePeriodSeconds: 30
          initContainers:
          - name: setup
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 50m, memory: 32Mi}
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                preference:
                  matchExpressions:
                  - key: kubernetes.io/hostname
                    operator: In
                    values: [a1]
              - weight: 45
                preference:
                  matchExpressions:
                  - key: kubernetes.io/hostname
                    operator: In
                    values: [a2]
          tolerations: []
      minReadySeconds: 0
      replicas: 1
      serviceName: two
      podManagementPolicy: Parallel
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: three
      labels: {app: three}
    spec:
      selector:
        matchLabels: {app: three}
      template:
        metadata:
          labels: {app: three}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 50m, memory: 32Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
              initialDelaySeconds: 0
              successThreshold: 3
            lifecycle:
              preStop:
                sleep: {seconds: 2}
          terminationGracePeriodSeconds: 30
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                preference:
                  matchExpressions:
                  - key: kubernetes.io/hostname
                    operator: In
                    values: [a2]
              - weight: 45
                preference:
                  matchExpressions:
                  - key: kubernetes.io/hostname
                    operator: In
                    values: [a1]
          topologySpreadConstraints:
          - labelSelector:
              matchLabels: {app: three}
            topologyKey: kubernetes.io/hostname
            maxSkew: 1
            whenUnsatisfiable: DoNotSchedule
            nodeTaintsPolicy: Honor
          tolerations: []
      minReadySeconds: 0
      replicas: 2
      serviceName: three
      podManagementPolicy: OrderedReady
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata:
      name: three
      labels: {app: three}
    spec:
      selector:
        matchLabels: {app: three}
      maxUnavailable: 1
      unhealthyPodEvictionPolicy: IfHealthyBudget
  - apiVersion: v1
    kind: Service
    metadata:
      name: web
      labels: {app: web}
    spec:
      selector: {app: web}
      ports:
      - {port: 80, targetPort: 8080}
lead:
- apply: {file: lead.yaml}
- failNode: {node: a1}
- {wait: 66}
- scale: {workload: StatefulSet/db, replicas: 3}
- {wait: 3}
- rolloutRestart: {workload: Deployment/web}
- {wait: 3}
- rolloutRestart: {workload: StatefulSet/three}
- {wait: 6}
