name: node-group
description: A node group grows for the pod that a dead node leaves without room
nodeGroups:
- {selector: pool=general, min: 2, max: 3, bootTime: 90s, replaceAfter: 20m}
steps:
- {at: 5s, failNode: {node: n1}}
expect:
# Detection, five minutes' toleration, a scan and a boot.
- {workload: Deployment/web, minServing: 1, recoversWithin: 8m}
