name: cronjob-concurrency
description: 'Runs outlast their minute: Forbid starts the next one late, Replace kills the old one, Allow
  overlaps.'
duration: 105s
behaviors:
- {selector: app=forbid, exitAfter: 75s, exitCode: 0}
- {selector: app=replace, exitAfter: 75s, exitCode: 0}
- {selector: app=allow, exitAfter: 75s, exitCode: 0}
steps:
- {at: 0s, wait: 1s}
