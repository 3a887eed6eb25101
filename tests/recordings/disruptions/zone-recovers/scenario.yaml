name: zone-recovers
description: Two nodes of a zone die together and are tainted 10 s apart; a third is spared until one
  of them boots.
duration: 125s
steps:
- at: 1s
  failNode: {node: a1, mode: crash}
- at: 1s
  failNode: {node: a2, mode: crash}
- at: 26s
  failNode: {node: a3, mode: crash}
- at: 90s
  recoverNode: {node: a1}
