name: drawn-1211
duration: 89s
behaviors:
- {selector: app=web, stopAfter: 0s, readyAfter: 0s}
- {selector: app=db, stopAfter: 0s}
- {selector: app=one, stopAfter: never, readyAfter: 0s}
- {selector: app=two, stopAfter: never, readyAfter: 12s}
- {selector: app=two, container: setup, exitAfter: 6s}
- {selector: app=three, stopAfter: never, readyAfter: 0s}
- {selector: app=job, exitAfter: 22s, exitCode: 0, stopCode: 0}
- {selector: app=loop, exitAfter: 3s, exitCode: 1, stopCode: 0}
traffic:
- {service: web, rate: 10}
steps:
- at: 12s
  drain: {node: b1, timeout: 45s, force: true}
- at: 20s
  releaseGate: {selector: app=gated}
- at: 30s
  taint: {node: a1, taint: 'node.kubernetes.io/out-of-service=nodeshutdown:NoExecute'}
- at: 39s
  uncordon: {node: b1}
