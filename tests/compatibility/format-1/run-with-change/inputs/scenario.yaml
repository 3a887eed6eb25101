format: 1
name: drain
description: Drain a node, or the nodes that a selector matches, as kubectl drain does.
params:
  node: n1
  timeout: 10m
  force: 'false'
steps:
- drain:
    node: n1
    timeout: 10m
