name: karpenter-drift
description: Karpenter replaces the nodes of a NodePool, or of all, as after a new machine image.
params: {nodePool: "", selector: ""}
steps:
- driftNodes:
    nodePool: ${nodePool}
    selector: ${selector}
