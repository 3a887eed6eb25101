name: drawn-1212
duration: 83s
behaviors:
- {selector: app=web, stopAfter: never, readyAfter: 0s}
- {selector: app=web, container: setup, exitAfter: 6s}
- {selector: app=db, stopAfter: 0s, readyAfter: 4s}
- {selector: app=db, container: setup, exitAfter: 6s}
- {selector: app=one, stopAfter: 0s, readyAfter: 12s}
- {selector: app=one, container: setup, exitAfter: 6s}
- {selector: app=two, stopAfter: never, readyAfter: 0s}
- {selector: app=three, stopAfter: 9s}
- {selector: app=job, exitAfter: 9s, exitCode: 1, stopCode: 0}
- {selector: app=loop, exitAfter: 3s, exitCode: 1, stopCode: 0}
traffic:
- {service: web, rate: 10}
steps:
- at: 20s
  releaseGate: {selector: app=gated}
- at: 33s
  uncordon: {node: b1}
