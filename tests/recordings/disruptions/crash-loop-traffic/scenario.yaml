name: crash-loop-traffic
description: Requests meet pods that crash, hang and are killed; a pod in back-off is deleted and starts
  with a clean slate.
duration: 100s
behaviors:
- {selector: app=crashy, readyAfter: 2s, exitAfter: 10s, exitCode: 1}
- {selector: app=hangs, unhealthyAfter: 17s, stopAfter: never}
- {selector: app=web, readyAfter: 3s}
- {selector: app=once, unhealthyAfter: 5s}
- {selector: app=clean, unhealthyAfter: 5s}
- {selector: app=never-up, readyAfter: never}
traffic:
- {service: crashy, rate: 20}
- {service: hangs, rate: 20}
steps:
- at: 0s
  scale: {workload: deployment/crashy, replicas: 1}
- at: 0s
  scale: {workload: deployment/hangs, replicas: 1}
- at: 0s
  apply: {file: pods.yaml}
- at: 5s
  killContainer: {selector: app=web}
- at: 15s
  killContainer: {selector: app=web}
- at: 58s
  deletePod: {selector: app=crashy}
