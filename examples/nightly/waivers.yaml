format: 1
waivers:
- workload: default/Deployment/checkout
  reason: A second replica comes with the move to shared sessions.
  expires: 2030-01-31
