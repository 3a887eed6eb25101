name: scale-down-order
description: Scale-downs take unready pods first, then those of a crowded node; a paused rollout and an
  unready StatefulSet shrink too.
duration: 60s
behaviors:
- {selector: app=web, readyAfter: 8s}
- {selector: app=db, readyAfter: 6s, stopAfter: 3s}
- {selector: app=paused, readyAfter: 9s}
steps:
- at: 0s
  taint: {node: a1, taint: 'full:PreferNoSchedule'}
- at: 1s
  scale: {workload: deployment/web, replicas: 4}
- at: 14s
  scale: {workload: deployment/web, replicas: 5}
- at: 16s
  scale: {workload: deployment/web, replicas: 2}
- at: 3s
  rolloutRestart: {workload: deployment/paused}
- at: 7s
  patch:
    object: deployment/paused
    patch:
      spec: {paused: true}
- at: 20s
  scale: {workload: deployment/paused, replicas: 3}
- at: 30s
  scale: {workload: deployment/paused, replicas: 5}
- at: 45s
  patch:
    object: deployment/paused
    patch:
      spec: {paused: false}
- at: 5s
  deletePod: {pod: db-0}
- at: 6s
  scale: {workload: statefulset/db, replicas: 2}
- at: 35s
  deletePod: {selector: app=db}
