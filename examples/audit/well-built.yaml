# Mends the three weaknesses of the example shop. As a second --snapshot, its objects replace the
# shop's. With -f, it is the pull request that mends them.

# The cart runs in every zone.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: cart}}
      containers:
      - name: cart
        image: example.com/shop/cart:1.4
        env:
        - {name: REDIS_URL, value: "redis://cache:6379"}
        resources: {requests: {cpu: 250m, memory: 512Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
# The budget lets one pod go at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: payments, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: payments}}}
---
# The stock service gets a replica in each zone, and a budget.
apiVersion: apps/v1
kind: Deployment
metadata: {name: stock, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: stock}}
  template:
    metadata: {labels: {app: stock}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: stock}}
      containers:
      - name: stock
        image: example.com/shop/stock:1.4
        env:
        - {name: DATABASE_URL, value: "postgres://db:5432/shop"}
        resources: {requests: {cpu: 250m, memory: 512Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: stock, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: stock}}}
