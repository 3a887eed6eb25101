name: cascade
description: The API's own node is well, but it is dark for as long as the database that it needs
behaviors:
- {selector: app=api, needs: [db]}
steps:
- {at: 5s, failNode: {node: n1}}
expect:
- {workload: Deployment/api, finding: dark}
- {workload: Deployment/db, maxDowntime: 6m30s}
