name: disk-out-of-service
description: The out-of-service taint frees a dead node's pod, and its disk with it.
duration: 125s
settings: {volumeAttachLatency: 5s..6s, volumeDetachLatency: 5s..6s}
steps:
- at: 2s
  failNode: {node: a1, mode: crash}
- at: 65s
  taint: {node: a1, taint: 'node.kubernetes.io/out-of-service=nodeshutdown:NoExecute'}
