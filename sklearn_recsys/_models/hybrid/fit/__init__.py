"""From a log to fitted signals and their weights. `steps` gives the order."""
