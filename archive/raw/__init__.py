"""The archived bytes, and how far each file or database has been read."""
