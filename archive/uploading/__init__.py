"""A client's side of uploads: where they go, what may leave, and what has been acknowledged."""
