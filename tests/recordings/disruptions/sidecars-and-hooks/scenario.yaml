name: sidecars-and-hooks
description: Sidecars start in order and stop last, in reverse; postStart holds a pod back; a sidecar
  lets a Job end.
duration: 60s
behaviors:
- {selector: app=meshed, readyAfter: 3s, stopAfter: 6s}
- {selector: app=meshed, container: proxy, readyAfter: 6s, stopAfter: 6s}
- {selector: app=meshed, container: logs, readyAfter: 6s, stopAfter: 6s}
- {selector: app=hooked, postStartTime: 10s}
- {selector: app=batch, exitAfter: 8s, exitCode: 0}
- {selector: app=batch, container: proxy, readyAfter: 4s, stopAfter: 6s}
steps:
- at: 0s
  apply: {file: pods.yaml}
- at: 30s
  deletePod: {pod: meshed}
