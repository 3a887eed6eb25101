name: rollout-bad-image
description: An image that cannot be pulled stalls a rollout within its limits, until the image is put
  back.
duration: 50s
behaviors:
- {selector: app=web, readyAfter: 3s}
- {selector: release=broken, pullTime: never}
traffic:
- {service: web, rate: 20}
steps:
- at: 5s
  patch:
    object: deployment/web
    patch:
      spec:
        template:
          metadata:
            labels: {release: broken}
          spec:
            containers:
            - {name: main, image: '127.0.0.1:1/missing:2'}
- at: 30s
  patch:
    object: deployment/web
    patch:
      spec:
        template:
          metadata:
            labels: {release: null}
          spec:
            containers:
            - {name: main, image: 'lab.local/busybox:1'}
