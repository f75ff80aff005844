"""Deliver the archive to a destination, fail-closed."""
