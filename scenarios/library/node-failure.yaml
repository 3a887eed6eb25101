name: node-failure
description: A node crashes, is partitioned or shuts down; it stays down unless `for` is set.
params: {node: "", selector: "", count: "", mode: crash, for: ""}
oneOf: [node, selector]
steps:
- failNode:
    node: ${node}
    selector: ${selector}
    count: ${count}
    mode: ${mode}
    for: ${for}
