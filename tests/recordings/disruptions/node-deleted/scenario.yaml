name: node-deleted
description: 'A dead node is deleted before anyone notices: pod GC frees its pods after a quarantine.'
duration: 105s
traffic:
- {service: web, rate: 20}
steps:
- at: 5s
  failNode: {node: a1, mode: crash}
- at: 10s
  deleteNode: {node: a1}
