# Where nodes come from: the autoscalers, and the providers' pools.
addons:
- name: karpenter
  source: Its chart.
  match: [{selector: app.kubernetes.io/name=karpenter}, {image: karpenter/controller}]
  provides: nodes
- name: cluster-autoscaler
  source: Its image, its example manifests and its chart.
  match:
  - {image: cluster-autoscaler}
  - {selector: "app in (cluster-autoscaler, aws-cluster-autoscaler)"}
  - {selector: k8s-app=cluster-autoscaler}
  - {selector: "app.kubernetes.io/name in (cluster-autoscaler, aws-cluster-autoscaler)"}
  provides: nodes
- name: aws-node-termination-handler
  source: Its image.
  match: [{image: aws-node-termination-handler}]
  provides: operator
  drainsOnNotice: true

- name: eks-managed-node-groups
  source: The EKS user guide. A managed node group drains a spot node as best it can.
  nodePools:
    labels: [eks.amazonaws.com/nodegroup]
    spot: [eks.amazonaws.com/capacityType=SPOT]
    cloud: aws
    notice: 2m
    onNotice: drain
    upgrade: eks
- name: aws-auto-scaling-groups
  source: The labels of eksctl and kOps. Nothing heeds a notice, unless a handler is installed.
  nodePools:
    labels: [alpha.eksctl.io/nodegroup-name, kops.k8s.io/instancegroup]
    spot: [node-lifecycle=spot, node.kubernetes.io/lifecycle=spot, node-role.kubernetes.io/spot-worker]
    notice: 2m
- name: gke-node-pools
  source: GKE's documentation of Spot VMs, second-hand. One group for each zone is from memory.
  nodePools:
    labels: [cloud.google.com/gke-nodepool]
    spot: [cloud.google.com/gke-spot=true, cloud.google.com/gke-preemptible=true]
    cloud: gce
    notice: 30s
    onNotice: shutdown
    perZone: true
    upgrade: gke
    hidesAutoscaler: true
- name: aks-node-pools
  source: AKS's documentation of spot pools and of node auto-drain. The notice is second-hand.
  nodePools:
    labels: [kubernetes.azure.com/agentpool, agentpool]
    spot: [kubernetes.azure.com/scalesetpriority=spot]
    cloud: azure
    notice: 30s
    onNotice: drain
    replacesMachines: false
    upgrade: aks
    hidesAutoscaler: true
