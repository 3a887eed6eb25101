zones: ['a:54', 'b:8']
hollow: true
stages:
# Ten pods fill a node. The cordoned nodes are left empty, for replacements.
- shell: kubectl cordon b3 b4 b5 b6 b7 b8; kubectl label node $(seq -f a%g 40) rack=lost
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 560
      selector:
        matchLabels: {app: web}
      template:
        metadata:
          labels: {app: web}
        spec:
          automountServiceAccountToken: false
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 200m}
          tolerations:
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
  - apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      selector: {app: web}
      ports:
      - {port: 80, targetPort: 8080}
- shell: kubectl uncordon b3 b4 b5 b6 b7 b8
