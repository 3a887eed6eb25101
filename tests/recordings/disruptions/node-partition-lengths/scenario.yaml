name: node-partition-lengths
description: Four nodes are cut off for 40, 60, 100 and 130 s; the longer the cut, the later the kubelet
  is back.
duration: 190s
steps:
- at: 2s
  failNode: {node: a1, mode: partition}
- at: 2s
  failNode: {node: b1, mode: partition}
- at: 2s
  failNode: {node: c1, mode: partition}
- at: 2s
  failNode: {node: d1, mode: partition}
- at: 42s
  recoverNode: {node: a1}
- at: 62s
  recoverNode: {node: b1}
- at: 102s
  recoverNode: {node: c1}
- at: 132s
  recoverNode: {node: d1}
