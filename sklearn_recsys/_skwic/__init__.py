"""FuzzySKWIC: soft clusters of documents, each with its own keyword weights."""
