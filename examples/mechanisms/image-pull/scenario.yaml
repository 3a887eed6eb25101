name: image-pull
description: A slow pull delays one rollout, and a mistyped tag stops the next; the old pods serve on
behaviors:
- {image: "example.com/web:2", pullTime: 1m}
- {image: "example.com/web:typo", pullTime: never}
steps:
- patch:
    object: Deployment/web
    patch: {spec: {template: {spec: {containers: [{name: web, image: "example.com/web:2"}]}}}}
- wait: settled
- patch:
    object: Deployment/web
    patch: {spec: {template: {spec: {containers: [{name: web, image: "example.com/web:typo"}]}}}}
expect:
- {workload: Deployment/web, finding: rollout-stuck}
- {workload: Deployment/web, minReady: 2}
