name: daemonset-changes
description: DaemonSets update node by node, with and without surge, then follow a label and two taints.
duration: 85s
behaviors:
- {selector: app=agent, readyAfter: 4s, stopAfter: 3s}
- {selector: app=surging, readyAfter: 4s, stopAfter: 3s}
steps:
- at: 2s
  rolloutRestart: {workload: daemonset/agent}
- at: 3s
  rolloutRestart: {workload: daemonset/surging}
- at: 30s
  taint: {node: a1, taint: 'hold=true:NoSchedule'}
- at: 35s
  label: {node: a1, label: logs=off}
- at: 43s
  label: {node: a1, label: logs=on}
- at: 52s
  untaint: {node: a1, taint: 'hold:NoSchedule'}
- at: 62s
  taint: {node: b1, taint: 'out=true:NoExecute'}
- at: 72s
  untaint: {node: b1, taint: 'out:NoExecute'}
