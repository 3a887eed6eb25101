zones: ['a:1', 'b:1']
stages:
- objects:
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: low}
    value: 10
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: mid}
    value: 100
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: high}
    value: 1000
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: polite}
    value: 2000
    preemptionPolicy: Never
- placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: mid}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: mid}
      template:
        metadata:
          labels: {app: mid}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 1500m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          priorityClassName: mid
- placeOn: [b1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: low}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: low}
      template:
        metadata:
          labels: {app: low}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 700m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          priorityClassName: low
- objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: high}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: high}
      template:
        metadata:
          labels: {app: high}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 1500m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          priorityClassName: high
          nodeSelector: {kubernetes.io/hostname: a1}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: polite}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: polite}
      template:
        metadata:
          labels: {app: polite}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 1200m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          priorityClassName: polite
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: spread}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: spread}
      template:
        metadata:
          labels: {app: spread}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 10m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
          topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: DoNotSchedule
            labelSelector:
              matchLabels: {app: spread}
            minDomains: 3
