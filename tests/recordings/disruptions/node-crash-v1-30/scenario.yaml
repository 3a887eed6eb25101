name: node-crash-v1-30
description: On v1.30 the node grace period is 40 s, so a crash is noticed ten seconds sooner.
duration: 75s
traffic:
- {service: web, rate: 20}
steps:
- at: 5s
  failNode: {node: a1, mode: crash}
