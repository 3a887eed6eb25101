zones: ['a:1']
stages: []
