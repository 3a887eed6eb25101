name: noexecute-by-hand
description: Tolerations are patched under a running timer, one of two taints is lifted, and the controller's
  own taints are set by hand.
duration: 60s
behaviors:
- {selector: app=db, stopAfter: 12s}
steps:
- at: 2s
  taint: {node: a1, taint: 'one=1:NoExecute'}
- at: 5s
  taint: {node: a1, taint: 'two=2:NoExecute'}
- at: 7s
  patch:
    object: pod/extended
    patch:
      spec:
        tolerations:
        - {key: one, operator: Exists, effect: NoExecute, tolerationSeconds: 50}
        - {key: two, operator: Exists, effect: NoExecute}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
- at: 8s
  patch:
    object: pod/shortened
    patch:
      spec:
        tolerations:
        - {key: one, operator: Exists, effect: NoExecute}
        - {key: two, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
- at: 19s
  untaint: {node: a1, taint: 'one:NoExecute'}
- at: 3s
  cordon: {node: c1}
- at: 10s
  taint: {node: b1, taint: 'node.kubernetes.io/unreachable:NoExecute'}
- at: 35s
  taint: {node: c1, taint: 'node.kubernetes.io/out-of-service=nodeshutdown:NoExecute'}
