name: zone-large-mostly-down
description: Of a zone's 54 nodes 40 die, and one is emptied every 100 s.
duration: 320s
traffic:
- {service: web, rate: 20}
steps:
- at: 5s
  failNode: {selector: rack=lost, mode: crash}
