# A small shop for three nodes, in zones a, b and c. The containers are shell scripts: replace the
# image with any busybox that has a /www/index.html.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a, b]}]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
      tolerations:
      - {key: maintenance, operator: Exists}
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
      containers:
      - name: main
        image: lab.local/busybox:1
        command: [sh, -c, "trap 'exit 0' TERM; (sleep 3; exec httpd -f -p 8080 -h /www) & wait"]
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 3}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 2
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a, c]}]
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]
      containers:
      - name: main
        image: lab.local/busybox:1
        command: [sh, -c, "trap 'exit 0' TERM; (sleep 5; exec httpd -f -p 8080 -h /www) & wait"]
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: api}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]
      containers:
      - {name: main, image: lab.local/busybox:1, command: [sh, -c, "trap 'exit 0' TERM; sleep 9999999 & wait"]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache}
spec:
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: c}
      containers:
      - name: main
        image: lab.local/busybox:1
        command: [sh, -c, "trap 'exit 0' TERM; (sleep 4; exec httpd -f -p 8080 -h /www) & wait"]
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: v1
kind: Pod
metadata: {name: report, labels: {app: report}}
spec:
  schedulingGates: [{name: example.com/approval}]
  nodeSelector: {topology.kubernetes.io/zone: c}
  containers:
  - {name: main, image: lab.local/busybox:1, command: [sh, -c, "trap 'exit 0' TERM; sleep 9999999 & wait"]}
