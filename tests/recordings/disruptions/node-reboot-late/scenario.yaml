name: node-reboot-late
description: 'A node boots after it went NotReady, within the tolerations: what may restart does so in
  place.'
duration: 110s
behaviors:
- {selector: app=web, readyAfter: 6s}
steps:
- at: 5s
  failNode: {node: a1, mode: crash}
- at: 75s
  recoverNode: {node: a1}
