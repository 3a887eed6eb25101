format: 1
name: node-failure
description: A node crashes, is partitioned or shuts down; it stays down unless `for` is set.
params:
  node: a1
  mode: crash
steps:
- failNode:
    node: a1
