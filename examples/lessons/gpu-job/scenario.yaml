name: gpu-job
description: A training Job on two GPU nodes sits out 30 minutes of maintenance
params: {maintenance: 30m}  # past the hour that it tolerates, it is evicted and fails
behaviors:
- {selector: app=train, exitAfter: 2h, exitCode: 0}
steps:
- {at: 10s, taint: {selector: accelerator=a100, taint: "maintenance=true:NoExecute"}}
- wait: ${maintenance}
- untaint: {selector: accelerator=a100, taint: maintenance}
expect:
- {workload: Job/train, maxUnavailable: 0}
- {workload: Deployment/web, minReady: 2}
