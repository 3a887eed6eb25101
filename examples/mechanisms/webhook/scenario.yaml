name: webhook
description: While a fail-closed webhook's only pod is on a dead node, no other pod can be created
steps:
- {at: 5s, failNode: {node: n1}}
- {at: 1m, scale: {workload: Deployment/web, replicas: 3}}
expect:
- {workload: policy/Deployment/policy, maxDowntime: 6m30s}
- {workload: Deployment/web, minReady: 2, recoversWithin: 11m}  # its retries back off, too
