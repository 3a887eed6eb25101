name: noexecute-kinds
description: A NoExecute taint against each kind of pod; PreferNoSchedule evicts nothing; the value is
  overwritten.
duration: 65s
behaviors:
- {selector: app=db, readyAfter: 3s, stopAfter: 4s}
- {selector: app=done, exitAfter: 2s, exitCode: 0}
- {selector: app=bare, stopAfter: never}
steps:
- at: 0s
  apply: {file: done.yaml}
- at: 4s
  taint: {node: a1, taint: 'soft=yes:PreferNoSchedule'}
- at: 10s
  taint: {node: a1, taint: 'maintenance=planned:NoExecute'}
- at: 22s
  taint: {node: a1, taint: 'maintenance=urgent:NoExecute'}
- at: 52s
  untaint: {node: a1, taint: 'maintenance:NoExecute'}
