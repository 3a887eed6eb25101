"""What the API server does to a write before it stores it."""
