"""Where the downtime went: each replica's state over time, and each outage split into parts."""
