name: node-crash-v1-32
description: On v1.32 a crash is noticed after 50 s; a pod without the toleration for it goes with the
  taint.
duration: 75s
steps:
- at: 1s
  failNode: {node: a1, mode: crash}
