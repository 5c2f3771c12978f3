"""From scores to top-N lists, and from lists to metrics."""
