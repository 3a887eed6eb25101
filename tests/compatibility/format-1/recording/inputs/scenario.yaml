format: 1
name: recording
duration: 20s
steps: []
