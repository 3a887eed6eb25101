# What advice must know: workloads that cannot run twice, and those that an operator keeps as it likes.
addons:
- name: redis
  source: Its official image and Bitnami's. Servers share nothing unless they are told to replicate.
  match: [{image: redis}, {image: valkey}, {image: redis-stack-server}, {image: keydb}, {image: dragonfly}]
  singleton: replicate it with Sentinel or an operator, or use a managed Redis
- name: postgres
  source: The same holds for these images.
  match: [{image: postgres}, {image: postgresql}, {image: postgis}, {image: timescaledb}, {image: pgvector}]
  singleton: replicate it with an operator such as CloudNativePG, or use a managed Postgres
- name: mysql
  source: The same holds for these images.
  match: [{image: mysql}, {image: mysql-server}, {image: mariadb}, {image: percona}, {image: percona-server}]
  singleton: replicate it with Group Replication, Galera or an operator, or use a managed MySQL
- name: mongodb
  source: The same holds for these images.
  match: [{image: mongo}, {image: mongodb}, {image: mongodb-community-server}, {image: percona-server-mongodb}]
  singleton: make it a MongoDB replica set of three, or use a managed one
- name: other-databases
  source: The same holds for these images.
  match:
  - {image: mssql/server}
  - {image: cassandra}
  - {image: scylla}
  - {image: couchdb}
  - {image: clickhouse-server}
  - {image: influxdb}
  - {image: neo4j}
  - {image: elasticsearch}
  - {image: opensearch}
  - {image: qdrant}
  - {image: minio}
  - {image: nats}
  singleton: replicate it by its own clustering or operator, or use a managed service
- name: singleton-controllers
  source: Their charts and manuals, from memory. They elect no leader, or keep their state to themselves.
  match:
  - {image: external-dns}
  - {image: prometheus-operator}
  - {image: jenkins/jenkins}
  - {selector: "app.kubernetes.io/name in (argocd-application-controller, argocd-notifications-controller, argocd-dex-server)"}
  singleton: let what needs it ride out a gap

# Of the entries that manage a workload, the first counts.
- name: openshift-monitoring
  source: The Cluster Monitoring Operator's configuration, which has no count of replicas.
  manages:
    namespaces: [openshift-monitoring, openshift-user-workload-monitoring]
    kinds: ["*"]
    by: OpenShift's monitoring operator
    placement: its monitoring ConfigMap
- name: openshift-ingress
  source: The IngressController API.
  manages:
    namespaces: [openshift-ingress]
    by: OpenShift's ingress operator
    replicas: spec.replicas in its IngressController
- name: openshift-image-registry
  source: The API of configs.imageregistry.operator.openshift.io.
  manages:
    namespaces: [openshift-image-registry]
    by: OpenShift's registry operator
    replicas: spec.replicas in configs.imageregistry/cluster
    placement: configs.imageregistry/cluster
- name: openshift
  source: Cluster operators reconcile what is in these namespaces, with or without an ownerReference.
  manages:
    namespaces: [openshift-*]
    kinds: ["*.openshift.io", CatalogSource.operators.coreos.com]
    by: an OpenShift cluster operator
  # Its operators run one replica by design, and no request waits for them.
  tiers:
    openshift-*: background
    openshift-*apiserver/Deployment/apiserver: platform
    openshift-authentication/*: platform
    openshift-console/Deployment/console: platform
    openshift-image-registry/Deployment/image-registry: platform
    openshift-monitoring/StatefulSet/*: platform
- name: operator-lifecycle-manager
  source: Its design/subscription-config.md, which has affinity and no count of replicas.
  manages:
    kinds: [ClusterServiceVersion.operators.coreos.com]
    by: Operator Lifecycle Manager
    placement: spec.config in its Subscription
- name: prometheus-operator
  source: Its API reference.
  manages:
    kinds: ["*.monitoring.coreos.com"]
    replicas: spec.replicas in {owner}
    placement: spec.topologySpreadConstraints in {owner}
