name: drain-two-nodes
description: A selector cordons both nodes first and drains them in turn, under a percent minAvailable.
duration: 60s
behaviors:
- {selector: app=web, readyAfter: 6s}
steps:
- at: 5s
  drain: {selector: topology.kubernetes.io/zone=a, timeout: 40s}
