"""From scores to top-N lists: scorers, filters and selection."""
