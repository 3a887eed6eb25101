name: blanket-toleration
description: "Mistake: a pod that tolerates every taint is never taken off a dead node"
steps:
- {at: 5s, failNode: {node: n1}}
expect:
- {workload: Deployment/agent, finding: pinned}
- {workload: Deployment/web, recoversWithin: 6m30s}
