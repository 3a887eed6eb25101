# What `twin snapshot --probe-admission` needs besides read.yaml. Every request is a dry run, but
# RBAC cannot tell: whoever has this role can create real pods, and through them read Secrets.
# Bind it only for as long as the snapshot takes, or with RoleBindings in some namespaces:
#   kubectl create clusterrolebinding twin-probe --clusterrole=twin-probe-admission --user=NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: twin-probe-admission
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [create]
