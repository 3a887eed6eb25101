name: statefulset-update-and-scale
description: A rolling update stops at its partition; OrderedReady scales singly, Parallel all at once.
duration: 70s
behaviors:
- {selector: app=rolling, readyAfter: 5s, stopAfter: 5s}
- {selector: app=ordered, readyAfter: 5s, stopAfter: 5s}
- {selector: app=parallel, readyAfter: 5s, stopAfter: 5s}
steps:
- at: 5s
  rolloutRestart: {workload: statefulset/rolling}
- at: 6s
  scale: {workload: statefulset/ordered, replicas: 4}
- at: 7s
  scale: {workload: statefulset/parallel, replicas: 4}
- at: 40s
  scale: {workload: statefulset/ordered, replicas: 1}
- at: 41s
  scale: {workload: statefulset/parallel, replicas: 1}
- at: 48s
  patch:
    object: statefulset/rolling
    patch:
      spec:
        updateStrategy:
          rollingUpdate: {partition: 0}
