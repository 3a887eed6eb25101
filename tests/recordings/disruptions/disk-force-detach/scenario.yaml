name: disk-force-detach
description: A pod is deleted by force from a dead node, which keeps its disk for six more minutes.
duration: 450s
settings: {volumeAttachLatency: 5s..6s, volumeDetachLatency: 5s..6s}
steps:
- at: 2s
  failNode: {node: a1, mode: crash}
- at: 62s
  deletePod: {pod: db-0, force: true}
