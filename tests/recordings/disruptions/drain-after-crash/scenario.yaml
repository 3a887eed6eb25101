name: drain-after-crash
description: 'A crash uses up a budget: the drain of another node waits until the dead pod is replaced.'
duration: 110s
behaviors:
- {selector: app=web, readyAfter: 5s}
traffic:
- {service: web, rate: 20}
steps:
- at: 1s
  failNode: {node: a1, mode: crash}
- at: 62s
  drain: {node: b1, timeout: 45s}
