# A pull request that fails: to save money, the checkout goes down to one replica.
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: checkout}}
      containers:
      - name: checkout
        image: example.com/shop/checkout:1.4
        env:
        - {name: PAYMENTS_URL, value: "http://payments:8080"}
        - {name: STOCK_URL, value: "http://stock:8080"}
        resources: {requests: {cpu: 250m, memory: 512Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
