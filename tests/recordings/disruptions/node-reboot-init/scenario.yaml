name: node-reboot-init
description: A rebooted node runs its init containers again, while a scale-up lands a pod on it when it
  is dead.
duration: 75s
behaviors:
- {selector: app=db, readyAfter: 5s}
- {selector: app=db, container: setup, exitAfter: 8s, exitCode: 0}
- {selector: app=web, readyAfter: 10s}
traffic:
- {service: web, rate: 20}
steps:
- at: 3s
  failNode: {node: a1, mode: crash}
- at: 8s
  scale: {workload: deployment/late, replicas: 1}
- at: 10s
  deletePod: {pod: db-1}
- at: 25s
  recoverNode: {node: a1}
