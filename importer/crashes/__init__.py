"""Survive input that kills the process: note the work in hand, and try it in another process next time."""
