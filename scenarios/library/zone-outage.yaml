name: zone-outage
description: Every node of a zone fails at once. Name the zone, a node in it, or a selector.
params: {zone: "", node: "", selector: "", mode: crash, for: ""}
oneOf: [zone, node, selector]
steps:
- failNode:
    zone: ${zone}
    zoneOf: ${node}
    selector: ${selector}
    mode: ${mode}
    for: ${for}
