name: drain-traffic
description: Requests go on through a drain, with and without preStop; a finished pod and an emptyDir
  leave too; the node is drained twice.
duration: 50s
behaviors:
- {selector: app=abrupt, readyAfter: 6s}
- {selector: app=lingers, readyAfter: 12s, stopAfter: 7s}
- {selector: app=done, exitAfter: 1s, exitCode: 0}
traffic:
- {service: abrupt, rate: 20}
- {service: lingers, rate: 20}
steps:
- at: 0s
  apply: {file: done.yaml}
- at: 6s
  drain: {node: a1, timeout: 18s}
- at: 27s
  patch:
    object: pdb/frozen
    patch:
      spec: {maxUnavailable: 50%}
- at: 28s
  drain: {node: a1, timeout: 20s}
- uncordon: {node: a1}
