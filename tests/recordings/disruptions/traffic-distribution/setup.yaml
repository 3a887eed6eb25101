zones: ['a:3', 'b:1']
nodeProxies: true
stages:
# A kube-proxy sometimes misses the zone that its node has at the start, but it sees a change.
- shell: |
    kubectl label node --all topology.kubernetes.io/zone-
    sleep 2
    kubectl label node a1 a2 a3 topology.kubernetes.io/zone=a
    kubectl label node b1 topology.kubernetes.io/zone=b
- placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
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
  - apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      selector: {app: web}
      trafficDistribution: PreferClose
      ports:
      - {port: 80, targetPort: 8080}
- placeOn: [b1]
  shell: kubectl scale deployment/web --replicas=4
