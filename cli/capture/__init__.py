"""Commands that capture sessions, and say how that is going."""
