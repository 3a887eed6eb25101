name: all-nodes-down-one-back
description: Both nodes die and the taint is lifted; once one boots, the other is tainted again and its
  tolerations start afresh.
duration: 135s
steps:
- at: 1s
  failNode: {node: a1, mode: crash}
- at: 18s
  failNode: {node: b1, mode: crash}
- at: 78s
  recoverNode: {node: b1}
