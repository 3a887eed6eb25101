format: 1
assumeNone:
- PodDisruptionBudget
