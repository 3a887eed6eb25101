# Only what changes. Copy it into your own manifests, or apply it under a manager of its own:
#   kubectl apply --server-side --field-manager=twin-fix --force-conflicts -f fix.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  replicas: 2
