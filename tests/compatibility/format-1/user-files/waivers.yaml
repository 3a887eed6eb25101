format: 1
waivers:
- id: dark:default/Deployment/*
  scenario: node-failure
  reason: A second replica comes with the move to shared sessions.
  expires: 2999-01-31
- {workload: default/Deployment/web, scenario: drain-single-replica, reason: The same., expires: 2999-01-31}
