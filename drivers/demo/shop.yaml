# A small shop on a managed cluster, with three weaknesses for `twin audit` to find. Each is marked
# "Weakness". These are plain manifests, so the twin places the pods.
#
#   store -> web -> catalog -> db          api -> api -> catalog, stock
#                -> cart -> cache
#                -> checkout -> payments
#                            -> stock -> db

# Nodes: one pool, with three in each of three zones.
apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {kubernetes.io/hostname: a1, topology.kubernetes.io/zone: eu-west-1a, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1a/a1"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: v1
kind: Node
metadata:
  name: a2
  labels: {kubernetes.io/hostname: a2, topology.kubernetes.io/zone: eu-west-1a, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1a/a2"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: v1
kind: Node
metadata:
  name: a3
  labels: {kubernetes.io/hostname: a3, topology.kubernetes.io/zone: eu-west-1a, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1a/a3"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  labels: {kubernetes.io/hostname: b1, topology.kubernetes.io/zone: eu-west-1b, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1b/b1"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: v1
kind: Node
metadata:
  name: b2
  labels: {kubernetes.io/hostname: b2, topology.kubernetes.io/zone: eu-west-1b, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1b/b2"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: v1
kind: Node
metadata:
  name: b3
  labels: {kubernetes.io/hostname: b3, topology.kubernetes.io/zone: eu-west-1b, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1b/b3"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: v1
kind: Node
metadata:
  name: c1
  labels: {kubernetes.io/hostname: c1, topology.kubernetes.io/zone: eu-west-1c, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1c/c1"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: v1
kind: Node
metadata:
  name: c2
  labels: {kubernetes.io/hostname: c2, topology.kubernetes.io/zone: eu-west-1c, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1c/c2"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: v1
kind: Node
metadata:
  name: c3
  labels: {kubernetes.io/hostname: c3, topology.kubernetes.io/zone: eu-west-1c, eks.amazonaws.com/nodegroup: main}
spec: {providerID: "aws:///eu-west-1c/c3"}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 58}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
# The platform: cluster DNS, and an ingress controller behind a load balancer.
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec:
  replicas: 3
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns}}
    spec:
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {k8s-app: kube-dns}}
      containers:
      - name: coredns
        image: registry.k8s.io/coredns/coredns:v1.12.1
        resources: {requests: {cpu: 100m, memory: 70Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 8181}}
---
apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system}
spec: {selector: {k8s-app: kube-dns}, ports: [{port: 53, protocol: UDP}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coredns, namespace: kube-system}
spec: {maxUnavailable: 1, selector: {matchLabels: {k8s-app: kube-dns}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nginx, namespace: ingress}
spec:
  replicas: 3
  selector: {matchLabels: {app: nginx}}
  template:
    metadata: {labels: {app: nginx}}
    spec:
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: nginx}}
      containers:
      - name: controller
        image: registry.k8s.io/ingress-nginx/controller:v1.13.3
        resources: {requests: {cpu: 250m, memory: 256Mi}}
        readinessProbe: {httpGet: {path: /healthz, port: 10254}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 40}}}
---
apiVersion: v1
kind: Service
metadata: {name: nginx, namespace: ingress}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: nginx}, ports: [{port: 443}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nginx, namespace: ingress}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: nginx}}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
---
# Where customers come in.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: store, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: shop.example.com
    http:
      paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8080}}}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: api, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: api.example.com
    http:
      paths: [{path: /, pathType: Prefix, backend: {service: {name: api, port: {number: 8080}}}}]
---
# The services, which name each other in their settings.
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
        image: example.com/shop/web:1.4
        env:
        - {name: CATALOG_URL, value: "http://catalog:8080"}
        - {name: CART_URL, value: "http://cart:8080"}
        - {name: CHECKOUT_URL, value: "http://checkout:8080"}
        resources: {requests: {cpu: 500m, memory: 1Gi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {selector: {app: web}, ports: [{port: 8080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: api}}
      containers:
      - name: api
        image: example.com/shop/api:1.4
        env:
        - {name: CATALOG_URL, value: "http://catalog:8080"}
        - {name: STOCK_URL, value: "http://stock:8080"}
        resources: {requests: {cpu: 500m, memory: 1Gi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: shop}
spec: {selector: {app: api}, ports: [{port: 8080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: api}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: catalog, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: catalog}}
  template:
    metadata: {labels: {app: catalog}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: catalog}}
      containers:
      - name: catalog
        image: example.com/shop/catalog:1.4
        env:
        - {name: DATABASE_URL, value: "postgres://db:5432/shop"}
        resources: {requests: {cpu: 500m, memory: 1Gi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: catalog, namespace: shop}
spec: {selector: {app: catalog}, ports: [{port: 8080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: catalog, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: catalog}}}
---
# Weakness: it was pinned to the zone of a cache that has since been replaced.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: eu-west-1a}
      containers:
      - name: cart
        image: example.com/shop/cart:1.4
        env:
        - {name: REDIS_URL, value: "redis://cache:6379"}
        resources: {requests: {cpu: 250m, memory: 512Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {selector: {app: cart}, ports: [{port: 8080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cart, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: cart}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 3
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
---
apiVersion: v1
kind: Service
metadata: {name: checkout, namespace: shop}
spec: {selector: {app: checkout}, ports: [{port: 8080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: checkout, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: checkout}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: payments, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: payments}}
  template:
    metadata: {labels: {app: payments}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: payments}}
      containers:
      - name: payments
        image: example.com/shop/payments:1.4
        env:
        - {name: DATABASE_URL, value: "postgres://db:5432/shop"}
        resources: {requests: {cpu: 250m, memory: 512Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: payments, namespace: shop}
spec: {selector: {app: payments}, ports: [{port: 8080}]}
---
# Weakness: the budget asks for every replica, so it allows no eviction.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: payments, namespace: shop}
spec: {minAvailable: 3, selector: {matchLabels: {app: payments}}}
---
# Weakness: one replica, though both entry points have come to need it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: stock, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: stock}}
  template:
    metadata: {labels: {app: stock}}
    spec:
      containers:
      - name: stock
        image: example.com/shop/stock:1.4
        env:
        - {name: DATABASE_URL, value: "postgres://db:5432/shop"}
        resources: {requests: {cpu: 250m, memory: 512Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: stock, namespace: shop}
spec: {selector: {app: stock}, ports: [{port: 8080}]}
---
# The data: Postgres under Patroni, with a disk in each zone, and Redis under Sentinel.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 3
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, application: patroni, cluster-name: db}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: db}}}
      containers:
      - name: postgres
        image: example.com/shop/patroni:17
        resources: {requests: {cpu: 2, memory: 8Gi}}
        readinessProbe: {httpGet: {path: /readiness, port: 8008}, periodSeconds: 5}
        volumeMounts: [{name: data, mountPath: /var/lib/postgresql}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec: {clusterIP: None, selector: {app: db}, ports: [{port: 5432}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: db}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache, namespace: shop}
spec:
  replicas: 3
  serviceName: cache
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: cache}}}
      containers:
      - name: redis
        image: redis:7.4
        resources: {requests: {cpu: 500m, memory: 2Gi}}
        readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 5}
      - name: sentinel
        image: redis:7.4
        resources: {requests: {cpu: 100m, memory: 64Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: cache, namespace: shop}
spec: {clusterIP: None, selector: {app: cache}, ports: [{port: 6379}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cache, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: cache}}}
---
# In the background, where no customer waits: a worker, and a page that staff reach by a tunnel.
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: mailer}}
  template:
    metadata: {labels: {app: mailer}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: mailer}}
      containers:
      - name: mailer
        image: example.com/shop/mailer:1.4
        env:
        - {name: DATABASE_URL, value: "postgres://db:5432/shop"}
        resources: {requests: {cpu: 250m, memory: 512Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: admin, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: admin}}
  template:
    metadata: {labels: {app: admin}}
    spec:
      containers:
      - name: admin
        image: example.com/shop/admin:1.4
        env:
        - {name: DATABASE_URL, value: "postgres://db:5432/shop"}
        resources: {requests: {cpu: 100m, memory: 256Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: admin, namespace: shop}
spec: {selector: {app: admin}, ports: [{port: 8080}]}
