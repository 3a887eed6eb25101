name: drain-any-node
description: Each node is drained in turn, as in an upgrade.
each: node
params: {node: null}
steps:
- drain: {node: "${node}", timeout: 10m}
- uncordon: {node: "${node}"}
