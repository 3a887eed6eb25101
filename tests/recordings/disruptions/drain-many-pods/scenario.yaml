name: drain-many-pods
description: Thirty pods leave under a 15% budget, at the pace of kubectl's retries and its client rate
  limit.
duration: 80s
steps:
- at: 5s
  drain: {node: a1, timeout: 74s}
