name: drawn-1215
duration: 83s
behaviors:
- {selector: app=web, stopAfter: 0s, readyAfter: 12s}
- {selector: app=db, stopAfter: 0s}
- {selector: app=one, stopAfter: 3s, readyAfter: 4s}
- {selector: app=two, stopAfter: 3s}
- {selector: app=two, container: setup, exitAfter: 6s}
- {selector: app=three, stopAfter: 0s}
- {selector: app=job, exitAfter: 22s, exitCode: 0, stopCode: 0}
- {selector: app=loop, exitAfter: 3s, exitCode: 0, stopCode: 0}
traffic:
- {service: web, rate: 10}
steps:
- at: 12s
  drain: {node: a2, timeout: 45s, force: true}
- at: 20s
  releaseGate: {selector: app=gated}
- at: 33s
  untaint: {node: b1, taint: maintenance}
