zones: ['a:4']
nodeProxies: true
haproxy: {service: web, inter: 3s, timeout: 1s, fall: 3, rise: 2}
stages:
- placeOn: [a1, a2]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      strategy:
        rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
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
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
            lifecycle:
              preStop:
                sleep: {seconds: 2}
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - labelSelector:
                  matchLabels: {app: web}
                topologyKey: kubernetes.io/hostname
  - apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      type: LoadBalancer
      loadBalancerClass: lab.local/haproxy
      externalTrafficPolicy: Local
      selector: {app: web}
      ports:
      - {port: 80, targetPort: 8080}
