name: out-of-service-early
description: A dead node is put out of service before it is NotReady, with a Job and a DaemonSet on it;
  then it boots.
duration: 105s
steps:
- at: 1s
  failNode: {node: a1, mode: crash}
- at: 10s
  taint: {node: a1, taint: 'node.kubernetes.io/out-of-service=nodeshutdown:NoExecute'}
- at: 85s
  recoverNode: {node: a1}
- at: 95s
  untaint: {node: a1, taint: 'node.kubernetes.io/out-of-service:NoExecute'}
