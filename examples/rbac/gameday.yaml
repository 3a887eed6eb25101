# What `twin gameday` and `twin restore` need beside twin-read. Bind both, and leave out the rules
# of actions that you will not play: a game day checks its rights before it starts.
#   kubectl create clusterrolebinding twin-gameday --clusterrole=twin-gameday --user=NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: twin-gameday
rules:
# The lock, which holds the journal's copy. RBAC cannot limit `create` to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [k8s-twin-gameday]
  verbs: [get, patch, delete]
# Tells one cluster from another, so that a journal is never undone on the wrong one.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
# cordon, uncordon, drain, upgradeNodes, taint, untaint, label
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch]
# drain, upgradeNodes
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# releaseGate, deletePod
- apiGroups: [""]
  resources: [pods]
  verbs: [get, patch, delete]
# killContainer. This rule lets its holder run anything in any pod.
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
# scale, rolloutRestart, and a patch or apply of an existing workload
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets, daemonsets]
  verbs: [get, patch]
# Rolling the template of a StatefulSet or DaemonSet back.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list]
# --load-image needs load.yaml too.
# To apply new objects, also under `via`, or to delete any, add get, create and delete on their kinds.
