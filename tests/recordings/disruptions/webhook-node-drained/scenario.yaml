name: webhook-node-drained
description: 'A fail-closed webhook''s only pod is evicted: no other pod can be made until its replacement
  answers.'
duration: 55s
behaviors:
- {selector: app=hook, readyAfter: 15s}
steps:
- at: 0s
  scale: {workload: deployment/late, replicas: 1}
- at: 5s
  drain: {node: a1, timeout: 20s}
- at: 8s
  scale: {workload: deployment/late, replicas: 2}
