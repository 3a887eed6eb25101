name: etcd-quorum
description: Without etcd's quorum nothing is replaced, and the timers start afresh once it is back
steps:
- {at: 5s, failNode: {node: cp1}}
- {at: 5s, failNode: {node: cp2, for: 10m}}
- {at: 1m, failNode: {node: n1}}
expect:
- finding: control-plane-down
- {workload: Deployment/web, maxDowntime: 16m}
