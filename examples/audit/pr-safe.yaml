# A pull request that passes: a new release of the storefront.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: web}}
      containers:
      - name: web
        image: example.com/shop/web:1.5
        env:
        - {name: CATALOG_URL, value: "http://catalog:8080"}
        - {name: CART_URL, value: "http://cart:8080"}
        - {name: CHECKOUT_URL, value: "http://checkout:8080"}
        resources: {requests: {cpu: 500m, memory: 1Gi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
