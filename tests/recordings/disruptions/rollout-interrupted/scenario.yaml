name: rollout-interrupted
description: Rollouts are paused, scaled and rolled again midway; a Deployment is deleted.
duration: 66s
behaviors:
- {selector: app=paused, readyAfter: 9s}
- {selector: app=twice, readyAfter: 9s}
- {selector: app=scaled, readyAfter: 9s}
- {selector: app=gone, stopAfter: 6s}
steps:
- at: 2s
  rolloutRestart: {workload: deployment/paused}
- at: 6s
  patch:
    object: deployment/paused
    patch:
      spec: {paused: true}
- at: 35s
  patch:
    object: deployment/paused
    patch:
      spec: {paused: false}
- at: 8s
  rolloutRestart: {workload: deployment/twice}
- at: 13s
  rolloutRestart: {workload: deployment/twice}
- at: 18s
  rolloutRestart: {workload: deployment/scaled}
- at: 23s
  scale: {workload: deployment/scaled, replicas: 6}
- at: 45s
  delete: {object: deployment/gone}
