name: missing-requests
description: "Mistake: pods without requests are packed together, and run their node out of memory"
behaviors:
- {selector: app=cache, memory: 3Gi, memoryAfter: 3m}
expect:
- {workload: Deployment/cache, finding: oom}
