"""Look at the sessions' processes, and archive what cannot be derived from any file."""
