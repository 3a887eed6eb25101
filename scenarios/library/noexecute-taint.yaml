name: noexecute-taint
description: A NoExecute taint evicts the pods that do not tolerate it, whatever their PDBs say.
params: {node: "", selector: "", count: "", taint: "maintenance=true:NoExecute"}
oneOf: [node, selector]
steps:
- taint:
    node: ${node}
    selector: ${selector}
    count: ${count}
    taint: ${taint}
