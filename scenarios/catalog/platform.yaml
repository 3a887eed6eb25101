# What the cluster itself runs on, operators that make pods, and what callers can do without.
addons:
- name: control-plane
  source: The labels of the static pods of kubeadm, kOps and OpenShift.
  match:
  - {selector: tier=control-plane}
  - {selector: "k8s-app in (kube-apiserver, kube-controller-manager, kube-scheduler, etcd)"}
  - {selector: "app in (openshift-kube-apiserver, kube-controller-manager, openshift-kube-scheduler)"}
  provides: control-plane
- name: kube-proxy
  source: The labels of kubeadm and the clouds.
  match: [{selector: k8s-app=kube-proxy}, {selector: component=kube-proxy}]
  provides: services
  perNode: true
- name: amazon-vpc-cni
  source: Its install manifests.
  match: [{selector: k8s-app=aws-node}]
  provides: network
  perNode: true
- name: cilium
  source: Its chart.
  match: [{selector: k8s-app=cilium}, {container: cilium-agent}]
  provides: network
  perNode: true
- name: calico
  source: Its install manifests.
  match: [{selector: k8s-app=calico-node}]
  provides: network
  perNode: true
- name: ovn-kubernetes
  source: OpenShift's network operator, and the machine config operator's cleanup-cni-conf.yaml.
  match: [{selector: app=ovnkube-node}]
  provides: network
  perNode: true
  clearedOnBoot: true
- name: canal
  source: Calico's canal.yaml.
  match: [{selector: k8s-app=canal, owner: DaemonSet}]
  provides: network
  perNode: true
- name: flannel
  source: Its install manifests and its chart.
  match: [{selector: app=flannel}, {selector: k8s-app=flannel}]
  provides: network
  perNode: true
- name: weave-net
  source: Its install manifests.
  match: [{selector: name=weave-net}]
  provides: network
  perNode: true
- name: antrea
  source: Its install manifests.
  match: [{selector: component=antrea-agent}]
  provides: network
  perNode: true
- name: kindnet
  source: The manifests of kind and minikube.
  match: [{selector: app=kindnet}, {selector: k8s-app=kindnet}]
  provides: network
  perNode: true
- name: kube-router
  source: Its install manifests.
  match: [{selector: k8s-app=kube-router}]
  provides: network
  perNode: true
- name: azure-cns
  source: The labels of its pods on AKS.
  match: [{selector: k8s-app=azure-cns}]
  provides: network
  perNode: true
- name: gke-netd
  source: Its netd.yaml, in which an init container writes the node's network configuration.
  match: [{selector: k8s-app=netd}]
  provides: network
  perNode: true
- name: csi-controller
  source: Every CSI driver that attaches disks runs the external attacher, whose lease lasts 15 s.
  match: [{container: csi-attacher}, {image: csi-attacher}, {selector: app=ebs-csi-controller}]
  provides: volumes
  leaseTime: 15s..20s
- name: csi-provisioner
  source: The external provisioner, which has a lease of its own, and in some drivers its own pods.
  match: [{container: csi-provisioner}, {image: csi-provisioner}]
  provides: new-volumes
  leaseTime: 15s..20s
- name: csi-node
  source: Every CSI driver's node plugin runs the registrar.
  match:
  - {image: csi-node-driver-registrar}
  - {container: node-driver-registrar}
  - {container: csi-node-driver-registrar}
  - {selector: app=ebs-csi-node}
  provides: volumes
  perNode: true
  scratch: [probe-dir]
- name: aws-load-balancer-controller
  source: Its chart, and its docs/deploy/pod_readiness_gate.md.
  match: [{selector: app.kubernetes.io/name=aws-load-balancer-controller}]
  provides: load-balancers
  readinessGates: [target-health.elbv2.k8s.aws]
- name: metrics-server
  source: Its install manifests and its chart. Every replica serves, so there is no lease.
  match: [{selector: k8s-app=metrics-server}, {selector: app.kubernetes.io/name=metrics-server}]
  provides: metrics
  leaseTime: 0s

- name: argo-rollouts
  source: A Rollout keeps ReplicaSets, as a Deployment does.
  match: [{image: argo-rollouts}]
  provides: operator
  owners: {Rollout.argoproj.io: Deployment}
  workloadKinds: [Rollout.argoproj.io]
- name: openkruise
  source: A CloneSet replaces a lost pod with one of a new name.
  match: [{image: kruise-manager}]
  provides: operator
  owners: {CloneSet.apps.kruise.io: Deployment}
  workloadKinds: [CloneSet.apps.kruise.io, StatefulSet.apps.kruise.io, DaemonSet.apps.kruise.io]

- name: telemetry
  source: Their client libraries export in the background, and drop what they cannot send.
  match:
  - {image: opentelemetry-collector}
  - {image: opentelemetry-collector-contrib}
  - {image: opentelemetry-collector-k8s}
  - {image: jaegertracing/all-in-one}
  - {image: jaeger-collector}
  - {image: zipkin}
  - {image: grafana/tempo}
  - {image: grafana/loki}
  - {image: grafana/alloy}
  - {image: datadoghq/agent}
  - {image: datadog/agent}
  - {image: statsd-exporter}
  - {image: fluent-bit}
  - {image: fluentd}
  optional: true
- name: argo-cd
  source: Its install manifests. It fills these volumes again at each start, and Redis is its cache.
  match: [{image: argocd}, {selector: "app.kubernetes.io/name in (argocd-dex-server, argocd-redis-ha, argocd-redis-ha-haproxy)"}]
  scratch: ["*"]
- name: kube-prometheus
  source: Its manifests. Configuration and certificates are written again at each start.
  match: [{selector: app.kubernetes.io/part-of=kube-prometheus}]
  scratch: [config-out, volume-serving-cert]
- name: scratch-space
  source: Without a match, the names hold for every pod.
  scratch: [tmp, tmpfs, temp, tmp-*, "*-tmp", scratch, scratch-*, "*socket*", run, var-run, shm, dshm]
