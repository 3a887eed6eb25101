name: kubelet-admission
description: Pods that name their node skip the scheduler, and the kubelet rejects those that do not fit.
duration: 20s
steps:
- at: 2s
  apply: {file: pods.yaml}
