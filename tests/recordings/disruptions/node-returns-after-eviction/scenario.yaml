name: node-returns-after-eviction
description: 'A crashed node boots after its pods were evicted: only then is the StatefulSet pod replaced.'
duration: 115s
behaviors:
- {selector: app=web, readyAfter: 4s}
- {selector: app=db, readyAfter: 4s, stopAfter: 10s}
traffic:
- {service: web, rate: 20}
steps:
- at: 5s
  failNode: {node: a1, mode: crash}
- at: 90s
  recoverNode: {node: a1}
