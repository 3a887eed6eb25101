format: 1
name: drain-one
duration: 10s
steps:
- drain:
    node: n3
    timeout: 1m
