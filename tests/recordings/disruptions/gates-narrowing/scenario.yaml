name: gates-narrowing
description: Node affinity may narrow only while gated; a released pod preempts, or finds its node cordoned.
duration: 45s
behaviors:
- {selector: app=filler, stopAfter: 5s}
steps:
- at: 0s
  apply: {file: pods.yaml}
- at: 3s
  patch:
    object: pod/zoned
    patch:
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: topology.kubernetes.io/zone
                  operator: In
                  values: [a, b]
                - key: topology.kubernetes.io/zone
                  operator: NotIn
                  values: [a]
- at: 5s
  patch:
    object: pod/zoned
    patch:
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: topology.kubernetes.io/zone
                  operator: In
                  values: [a, b]
                - key: topology.kubernetes.io/zone
                  operator: NotIn
                  values: [a]
              - matchExpressions:
                - key: topology.kubernetes.io/zone
                  operator: In
                  values: [c]
- at: 7s
  patch:
    object: pod/zoned
    patch:
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: topology.kubernetes.io/zone
                  operator: In
                  values: [b]
- at: 9s
  patch:
    object: pod/free
    patch:
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: topology.kubernetes.io/zone
                  operator: In
                  values: [a]
- at: 10s
  patch:
    object: pod/free
    patch:
      spec:
        tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
        - {key: gpu, operator: Exists}
- at: 11s
  patch:
    object: pod/free
    patch:
      spec: {nodeName: a1}
- at: 12s
  patch:
    object: pod/free
    patch:
      spec:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchLabels: {app: zoned}
              topologyKey: kubernetes.io/hostname
- at: 13s
  cordon: {node: a1}
- at: 14s
  releaseGate: {pod: free}
- at: 15s
  releaseGate: {pod: zoned}
- at: 18s
  patch:
    object: pod/free
    patch:
      spec:
        nodeSelector: {topology.kubernetes.io/zone: a}
- at: 20s
  releaseGate: {pod: urgent}
- at: 30s
  uncordon: {node: a1}
- at: 33s
  patch:
    object: pod/zoned
    patch:
      spec:
        schedulingGates:
        - {name: example.com/again}
