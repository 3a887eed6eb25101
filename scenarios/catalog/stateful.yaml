# Systems that need a majority or a primary, and operators that own budgets.
addons:
- name: etcd
  source: The etcd v3.5 tuning guide (an election after 1 s). A leader that is stopped hands over.
  match: [{image: etcd}, {selector: app.kubernetes.io/name=etcd}]
  quorum: {}
  primary: {failoverTime: 1s..2s}
- name: zookeeper
  source: zoo_sample.cfg (a tick of 2 s, and syncLimit 5). The usual probe, `ruok`, ignores quorum.
  match: [{image: zookeeper}, {image: cp-zookeeper}, {selector: app.kubernetes.io/name=zookeeper}]
  quorum: {readinessFollows: false, clientsFailOver: true}
  primary: {failoverTime: 2s..10s}
- name: strimzi
  source: >-
    Kafka's defaults (2 s to miss the leader, and a broker session of 9 s), and Strimzi's
    PodDisruptionBudgetUtils.java. Where partitions are cannot be seen.
  match: [{selector: strimzi.io/controller-role}]
  groupBy: strimzi.io/cluster
  quorum: {voters: strimzi.io/controller-role=true, readinessFollows: false, clientsFailOver: true}
  primary: {failoverTime: 3s..9s}
  budgets:
    advice: >-
      Strimzi owns this budget: bring the other Kafka pods back first, or set
      spec.kafka.template.podDisruptionBudget in the Kafka resource
- name: strimzi-operator
  source: Its install manifests. A cluster's topic and user operators run the same image.
  match: [{image: strimzi/operator, selector: "!strimzi.io/cluster"}]
  provides: operator
  owners: {StrimziPodSet.core.strimzi.io: StatefulSet}
  manages:
    kinds: [StrimziPodSet.core.strimzi.io]
    by: Strimzi
    replicas: spec.replicas in its KafkaNodePool
    placement: spec.template.pod in its KafkaNodePool
- name: kafka
  source: >-
    Kafka's defaults. Brokers that do not vote are held to a majority too, which stands for three
    replicas of which two must be in sync.
  match: [{image: apache/kafka}, {image: bitnami/kafka}, {image: bitnamilegacy/kafka}, {image: cp-kafka}]
  quorum: {readinessFollows: false, clientsFailOver: true}
  primary: {failoverTime: 3s..9s}
- name: consul
  source: The consul-k8s chart, and Bitnami's. The time of an election is an estimate.
  match: [{selector: "app=consul,component=server"}, {selector: app.kubernetes.io/name=consul}]
  quorum: {}
  primary: {failoverTime: 5s..10s}
- name: vault
  source: >-
    The vault-helm chart, with Raft storage and auto-unseal. The time of an election is an estimate.
  match: [{selector: app.kubernetes.io/name=vault}]
  quorum: {}
  primary: {labels: [vault-active=true], failoverTime: 5s..15s, switchoverTime: 1s..3s}
  scratch: [home]
- name: redis-sentinel
  source: >-
    sentinel.conf (down-after-milliseconds 30000). The common charts fail over in a preStop hook,
    whose time is an estimate.
  match:
  - {container: sentinel, image: redis}
  - {container: sentinel, image: valkey}
  - {port: 26379}
  - {image: redis-sentinel}
  quorum: {readinessFollows: false, clientsFailOver: true}
  primary: {failoverTime: 30s..33s, switchoverTime: 1s..5s}
- name: eck
  source: >-
    Elasticsearch's LeaderChecker (three checks of 10 s), and ECK's elasticsearch/pdb, which allows
    no eviction unless the cluster is green.
  match: [{selector: elasticsearch.k8s.elastic.co/cluster-name}]
  groupBy: elasticsearch.k8s.elastic.co/cluster-name
  quorum: {voters: elasticsearch.k8s.elastic.co/node-master=true, readinessFollows: false}
  primary: {failoverTime: 10s..33s}
  budgets:
    lifts: true
    advice: >-
      ECK owns this budget, and allows an eviction only while the cluster is green and has a spare
      node of each role; add one, or set spec.podDisruptionBudget in the Elasticsearch resource
  manages:
    kinds: [Elasticsearch.elasticsearch.k8s.elastic.co]
    replicas: spec.nodeSets[].count in {owner}
    placement: spec.nodeSets[].podTemplate in {owner}
  scratch: [elastic-internal-*, elasticsearch-logs]
- name: elasticsearch
  source: The same checks, and the labels of the master nodes in Elastic's and Bitnami's charts.
  match:
  - {selector: app=elasticsearch-master}
  - {selector: "app.kubernetes.io/name in (elasticsearch, opensearch),app.kubernetes.io/component in (master, opensearch-cluster-master)"}
  quorum: {readinessFollows: false}
  primary: {failoverTime: 10s..33s}
- name: rabbitmq
  source: Quorum queues, taken to have a member on every pod. The time of an election is an estimate.
  match: [{selector: app.kubernetes.io/component=rabbitmq}, {image: rabbitmq}]
  quorum: {readinessFollows: false}
  primary: {failoverTime: 5s..10s}
  manages: {kinds: [RabbitmqCluster.rabbitmq.com], replicas: "spec.replicas in {owner}"}
  scratch: [rabbitmq-erlang-cookie, rabbitmq-plugins]
- name: cockroachdb
  source: A majority for each range, taken to be on every pod. Leases move in about 10 s, from memory.
  match: [{image: cockroachdb/cockroach}, {selector: app.kubernetes.io/name=cockroachdb}]
  quorum: {}
  primary: {failoverTime: 5s..10s}

- name: cloudnative-pg
  source: >-
    cloudnative-pg docs/src/failover.md and pkg/specs/poddisruptionbudget.go. The times of a
    promotion are estimates.
  match: [{selector: "cnpg.io/cluster,cnpg.io/instanceRole"}, {selector: "cnpg.io/cluster,role"}]
  groupBy: cnpg.io/cluster
  needs: cloudnative-pg-operator
  primary:
    labels: [cnpg.io/instanceRole=primary, role=primary]
    waitsForUnready: true
    failoverTime: 5s..15s
    switchesOnCordon: true
    switchoverTime: 3s..10s
  budgets:
    advice: >-
      CloudNativePG owns this budget, and moves the primary only to a Ready replica on another node:
      raise spec.instances in the Cluster, or set spec.enablePDB to false if an outage is acceptable
  owners: {Cluster.postgresql.cnpg.io: StatefulSet}
  manages:
    kinds: [Cluster.postgresql.cnpg.io, Pooler.postgresql.cnpg.io]
    replicas: spec.instances in {owner}
- name: cloudnative-pg-operator
  source: Its install manifests.
  match:
  - {image: cloudnative-pg}
  - {selector: "app.kubernetes.io/name in (cloudnative-pg, cnpg-controller-manager)"}
  provides: operator
- name: cloudnative-pg-pooler
  source: A Pooler is taken to be of the default type, which leads to the primary.
  match: [{selector: cnpg.io/poolerName}]
  calls: ["{cnpg.io/cluster}-rw"]
- name: patroni
  source: >-
    Patroni's docs/dynamic_configuration.rst (a lock of 30 s, renewed every 10 s), with that lock in
    the API, and without `failsafe_mode`.
  match: [{selector: application=patroni}, {image: patroni}]
  groupBy: cluster-name
  primary:
    labels: [role=primary, role=master]
    needsApi: true
    failoverTime: 20s..40s
    switchoverTime: 2s..10s
- name: zalando-postgres
  source: Patroni's times, and zalando/postgres-operator pkg/controller/node.go.
  match: [{selector: application=spilo}]
  groupBy: cluster-name
  primary:
    labels: [spilo-role=master, spilo-role=primary]
    needsApi: true
    failoverTime: 20s..40s
    switchesOnCordon: true
    switchoverTime: 2s..10s
  budgets:
    advice: >-
      the Postgres operator owns this budget, and moves the primary only to a Ready replica on
      another node: raise numberOfInstances in the postgresql resource

- name: longhorn
  source: Longhorn's node drain policy, and its issue 7873.
  match: [{selector: longhorn.io/component=instance-manager}, {selector: app=longhorn-manager}]
  provides: storage
  perNode: true
  budgets:
    lifts: true
    advice: >-
      Longhorn lifts this budget once the node has no attached volume, and no last healthy replica
      of one: check those, and its node-drain-policy setting
- name: rook
  source: Rook's design document on managed disruption budgets, from memory.
  match: [{selector: "app in (rook-ceph-osd, rook-ceph-mon, rook-ceph-mgr)"}]
  provides: storage
  budgets:
    lifts: true
    advice: >-
      Rook changes this budget as Ceph's health allows, one failure domain at a time: wait for the
      placement groups to be clean, or see disruptionManagement in the CephCluster
- name: rook-monitors
  source: Ceph's monitors need a majority. Rook runs each in a Deployment of its own.
  match: [{selector: app=rook-ceph-mon}]
  groupBy: mon_cluster
  quorum: {readinessFollows: false, clientsFailOver: true}
