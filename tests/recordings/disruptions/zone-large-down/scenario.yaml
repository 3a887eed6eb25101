name: zone-large-down
description: All 54 nodes of a zone die. The controller's request limit keeps dead pods Ready for longer.
duration: 140s
traffic:
- {service: web, rate: 20}
steps:
- at: 5s
  failNode: {selector: topology.kubernetes.io/zone=a, mode: crash}
