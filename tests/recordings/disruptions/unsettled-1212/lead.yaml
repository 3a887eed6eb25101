apiVersion: batch/v1
kind: Job
metadata:
  name: job
  labels:
    app: job
spec:
  completions: 5
  parallelism: 1
  backoffLimit: 6
  template:
    metadata:
      labels:
        app: job
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests:
            cpu: 50m
            memory: 32Mi
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - key: kubernetes.io/hostname
                operator: In
                values:
                - b1
          - weight: 45
            preference:
              matchExpressions:
              - key: kubernetes.io/hostname
                operator: In
                values:
                - a1
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                app: job
            topologyKey: kubernetes.io/hostname
      restartPolicy: OnFailure
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: loop
  labels:
    app: loop
spec:
  selector:
    matchLabels:
      app: loop
  template:
    metadata:
      labels:
        app: loop
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests:
            cpu: 50m
            memory: 32Mi
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - key: kubernetes.io/hostname
                operator: In
                values:
                - a1
          - weight: 45
            preference:
              matchExpressions:
              - key: kubernetes.io/hostname
                operator: In
                values:
                - a2
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app: loop
        topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Ignore
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gated
  labels:
    app: gated
spec:
  selector:
    matchLabels:
      app: gated
  template:
    metadata:
      labels:
        app: gated
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests:
            cpu: 50m
            memory: 32Mi
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - key: kubernetes.io/hostname
                operator: In
                values:
                - a2
          - weight: 45
            preference:
              matchExpressions:
              - key: kubernetes.io/hostname
                operator: In
                values:
                - a1
      schedulingGates:
      - name: example.com/quota
