name: gate-release
description: Lift the scheduling gates of a pod, or of the pods that a selector matches.
params: {pod: "", selector: "", namespace: "", gate: ""}
oneOf: [pod, selector]
steps:
- releaseGate:
    pod: ${pod}
    selector: ${selector}
    namespace: ${namespace}
    gate: ${gate}
