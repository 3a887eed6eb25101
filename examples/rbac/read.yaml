# All that `twin snapshot`, `record` and `mirror` need, and any command without --snapshot.
# It cannot read Secrets. Bind it with:
#   kubectl create clusterrolebinding twin-read --clusterrole=twin-read --user=NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: twin-read
rules:
- apiGroups: [""]
  resources: [namespaces, nodes, pods, services, persistentvolumes, persistentvolumeclaims,
              resourcequotas, limitranges, serviceaccounts, configmaps]
  verbs: [list, watch]
# For `twin snapshot --secrets`. The twin keeps only names and keys, but this reveals the values:
# - {apiGroups: [""], resources: [secrets], verbs: [list]}
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets, daemonsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csidrivers, csinodes, csistoragecapacities]
  verbs: [list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations,
              validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list, watch]
# The entry points, and who serves them. A cluster need not have the last two groups.
- apiGroups: [networking.k8s.io]
  resources: [ingresses, ingressclasses]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes, gateways, gatewayclasses]
  verbs: [list, watch]
- apiGroups: [route.openshift.io]
  resources: [routes]
  verbs: [list, watch]
# Karpenter's pools and machines, and the node classes of each cloud, if the cluster has them.
- apiGroups: [karpenter.sh]
  resources: [nodepools, nodeclaims]
  verbs: [list, watch]
- apiGroups: [karpenter.k8s.aws, karpenter.azure.com, eks.amazonaws.com]
  resources: [ec2nodeclasses, aksnodeclasses, nodeclasses]
  verbs: [list, watch]
# Argo's Rollouts, if the cluster has them.
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [list, watch]
# The nodes' heartbeats, which show a failure before it is detected, and date it. Optional.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch]
# Add each kind that owns pods or is an admission policy's params, for example:
# - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list, watch]}
