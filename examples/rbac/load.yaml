# What `twin gameday --load-image` needs beside twin-read and twin-gameday. Its holder can run
# anything in the namespace, so give the load a namespace of its own, and bind it only there:
#   kubectl create namespace twin-load
#   kubectl create rolebinding twin-load -n twin-load --clusterrole=twin-load --user=NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: twin-load
rules:
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create, get, patch, delete]
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
# In a Service's namespace, this lets --dry-run ask it through the API server:
# - {apiGroups: [""], resources: [services/proxy], verbs: [get]}
