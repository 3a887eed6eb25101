name: gates-on-templates
description: 'A template gates every new pod: release by selector, deletion and scale-down while gated,
  and a drain that waits.'
duration: 55s
behaviors:
- {selector: app=db, readyAfter: 3s}
- {selector: app=batch, readyAfter: 2s}
steps:
- at: 1s
  scale: {workload: deployment/batch, replicas: 3}
- at: 1s
  scale: {workload: statefulset/db, replicas: 2}
- at: 1s
  apply: {file: pods.yaml}
- at: 6s
  releaseGate: {selector: app=batch, gate: example.com/quota}
- at: 9s
  deletePod: {pod: doomed}
- at: 11s
  scale: {workload: deployment/batch, replicas: 2}
- at: 14s
  releaseGate: {selector: app=batch}
- at: 16s
  releaseGate: {pod: db-0}
- at: 18s
  releaseGate: {pod: too-big}
- at: 24s
  scale: {workload: deployment/batch, replicas: 4}
- at: 28s
  scale: {workload: deployment/batch, replicas: 3}
- at: 30s
  deletePod: {pod: db-0}
- at: 32s
  releaseGate: {selector: app=batch}
- at: 36s
  releaseGate: {selector: app=db}
- at: 40s
  rolloutRestart: {workload: deployment/batch}
- at: 45s
  releaseGate: {selector: app=batch}
