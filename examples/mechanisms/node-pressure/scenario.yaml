name: node-pressure
description: The kubelet evicts the pod that is above its request, and a taint sends it elsewhere
behaviors:
- {selector: app=report, memory: 3Gi, memoryAfter: 90s}
expect:
- {workload: Deployment/report, finding: oom}
- {workload: Deployment/db, minReady: 1}
