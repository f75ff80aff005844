"""Bring the bytes of files, and the rows of databases, into the archive."""
