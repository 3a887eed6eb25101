name: rollout-recreate
description: Recreate waits until every old pod has ended, so the Service goes dark.
duration: 40s
behaviors:
- {selector: app=web, readyAfter: 6s, stopAfter: 10s}
traffic:
- {service: web, rate: 20}
steps:
- at: 5s
  rolloutRestart: {workload: deployment/web}
