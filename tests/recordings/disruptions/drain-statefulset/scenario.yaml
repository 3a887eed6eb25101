name: drain-statefulset
description: An OrderedReady set leaves under a percent budget; preStop outlasts the grace period; a lone
  endpoint serves while it terminates.
duration: 85s
behaviors:
- {selector: app=db, readyAfter: 4s, stopAfter: 3s}
- {selector: app=slow, stopAfter: never}
- {selector: app=lone, readyAfter: 14s}
traffic:
- {service: lone, rate: 20}
steps:
- at: 5s
  drain: {node: a1, timeout: 75s}
