name: crash-loop
description: A workload's containers keep exiting, and the kubelet backs off between restarts.
params:
  selector: ""
  workload: ""
  namespace: ""
  container: ""
  exitAfter: 10s
  exitCode: 1
  duration: 10m
oneOf: [selector, workload]
duration: ${duration}
behaviors:
- selector: ${selector}
  workload: ${workload}
  namespace: ${namespace}
  container: ${container}
  exitAfter: ${exitAfter}
  exitCode: ${exitCode}
