name: graceful-shutdown
description: A node that shuts down gracefully gives up its pods at once, where a crash takes six minutes
params: {grace: 30s}  # the kubelet's default is 0s, which is a crash
settings: {shutdownGracePeriod: "${grace}"}
behaviors:
- {selector: app=web, readyAfter: 10s, stopAfter: 5s}
steps:
- {at: 5s, failNode: {node: n1, mode: shutdown}}
expect:
- {workload: Deployment/web, maxDowntime: 20s}
