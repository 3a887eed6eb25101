name: drain-dead-node
description: Draining a dead node evicts its pods at once but never ends; the StatefulSet pod is not replaced.
duration: 70s
behaviors:
- {selector: app=web, readyAfter: 6s}
steps:
- at: 5s
  failNode: {node: a1, mode: crash}
- at: 10s
  drain: {node: a1, timeout: 28s}
