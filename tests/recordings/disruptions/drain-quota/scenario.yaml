name: drain-quota
description: A full ResourceQuota refuses the replacement until the evicted pod has gone; retries back
  off.
duration: 50s
behaviors:
- {selector: app=web, stopAfter: 13s, readyAfter: 3s}
traffic:
- {service: web, rate: 20}
steps:
- at: 5s
  drain: {node: a1, timeout: 40s}
