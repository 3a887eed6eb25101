format: 1
name: failure-1
description: Crash a1 for 8 min. It fails on seed 1 with dark:default/Deployment/web.
steps:
- at: 0s
  failNode:
    node: a1
    for: 8m
