"""The Kubernetes release in which each behaviour changed, outside the scheduler."""

from typing import Final

# The default of --node-monitor-grace-period rose from 40 s to 50 s.
LONGER_NODE_GRACE_PERIOD: Final = (1, 32)
# A silent node gets its NoExecute taint on the monitor tick that marks it Unknown, not the next.
# Measured: node-crash-v1-33, node-crash. The taint follows after 5.1 s, and after 0.1 s.
TAINT_ON_SAME_TICK: Final = (1, 34)
# The gate MaxUnavailableStatefulSet is on, so a rolling update may replace several pods at once.
MAX_UNAVAILABLE_STATEFUL_SET: Final = (1, 35)
