"""The two databases that can hold an archive."""
