name: disk-multi-attach
description: A surge pod on another node waits for the disk until the old pod goes. Other pods stay by their disks, or move after Recreate.
duration: 85s
settings: {volumeAttachLatency: 5s..6s, volumeDetachLatency: 5s..6s}
steps:
- at: 2s
  patch:
    object: Deployment/surge
    patch: {spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: b1}}}}}
- at: 4s
  patch:
    object: Deployment/same-node
    patch: {spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: a1}}}}}
- at: 10s
  patch:
    object: Deployment/recreate
    patch: {spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: b1}}}}}
- at: 35s
  deletePod: {pod: db-0}
- at: 50s
  scale: {workload: Deployment/surge, replicas: 0}
- at: 52s
  scale: {workload: Deployment/surge, replicas: 1}
