name: local-volumes
description: Claims bind late to the local volumes that fit; a pod waits for a new one, and cannot leave
  its own.
duration: 65s
steps:
- at: 2s
  scale: {workload: statefulset/db, replicas: 2}
- at: 20s
  apply: {file: volume.yaml}
- at: 38s
  drain: {node: b1, timeout: 15s}
- at: 50s
  uncordon: {node: b1}
