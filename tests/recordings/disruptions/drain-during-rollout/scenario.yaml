name: drain-during-rollout
description: A drain meets a rollout without surge, a pod that is still in its init container, and a percent
  maxUnavailable.
duration: 70s
behaviors:
- {selector: app=web, readyAfter: 7s}
- {selector: app=api, readyAfter: 7s}
- {selector: app=stuck, container: wait, exitAfter: never}
steps:
- at: 0s
  scale: {workload: deployment/stuck, replicas: 1}
- at: 3s
  cordon: {node: a1}
- at: 4s
  rolloutRestart: {workload: deployment/web}
- at: 7s
  drain: {node: a1, timeout: 55s}
