name: node-partition-evicts
description: Pods evicted from a cut-off node run on; they are stopped, with their grace, only once it
  is back.
duration: 150s
behaviors:
- {selector: app=db, stopAfter: 10s}
steps:
- at: 2s
  failNode: {node: a1, mode: partition}
- at: 72s
  recoverNode: {node: a1}
