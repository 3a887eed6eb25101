zones: ['a:1', 'b:1']
stages: []
