name: idle
description: Do nothing, to see what the cluster as found does by itself.
params: {duration: ""}
duration: ${duration}
steps: []
