name: node-partition-traffic
description: A cut-off node serves nobody; pods deleted or created meanwhile wait for its return; a container
  dies unseen.
duration: 100s
behaviors:
- {selector: app=db, stopAfter: 5s}
- {selector: app=ends, exitAfter: 20s, exitCode: 0}
- {selector: app=crashes, exitAfter: 50s, exitCode: 1}
traffic:
- {service: web, rate: 20}
steps:
- at: 0s
  apply: {file: pods.yaml}
- at: 6s
  failNode: {node: a1, mode: partition}
- at: 10s
  scale: {workload: deployment/late, replicas: 1}
- at: 12s
  deletePod: {pod: db-0}
- at: 66s
  recoverNode: {node: a1}
