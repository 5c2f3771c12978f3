"""From the signals and their weights to scores, lists and reasons."""
