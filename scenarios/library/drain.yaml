name: drain
description: Drain a node, or the nodes that a selector matches, as kubectl drain does.
params: {node: "", selector: "", count: "", timeout: 10m, force: false}
oneOf: [node, selector]
steps:
- drain:
    node: ${node}
    selector: ${selector}
    count: ${count}
    timeout: ${timeout}
    force: ${force}
