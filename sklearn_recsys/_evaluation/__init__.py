"""From lists to metrics: sources, measures and comparisons."""
