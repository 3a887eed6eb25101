name: lose-any-node
description: Each node loses power in turn.
each: node
params: {node: null}
steps:
- failNode: {node: "${node}", mode: crash}
