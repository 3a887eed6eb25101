name: preemption-chain
description: A victim is replaced and preempts in its turn; preemptionPolicy Never waits; minDomains holds
  a spread back.
duration: 55s
behaviors:
- {selector: app=mid, stopAfter: 6s}
- {selector: app=low, stopAfter: 5s}
- {selector: app=high, stopAfter: 3s}
steps:
- at: 3s
  scale: {workload: deployment/high, replicas: 1}
- at: 5s
  scale: {workload: deployment/spread, replicas: 3}
- at: 25s
  scale: {workload: deployment/polite, replicas: 1}
- at: 35s
  scale: {workload: deployment/high, replicas: 0}
