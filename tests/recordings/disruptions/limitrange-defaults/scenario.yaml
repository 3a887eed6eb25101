name: limitrange-defaults
description: A LimitRange gives new pods requests that only two can have, and refuses a pod above its
  maximum.
duration: 30s
steps:
- at: 2s
  scale: {workload: deployment/web, replicas: 5}
- at: 10s
  apply: {file: pods.yaml}
