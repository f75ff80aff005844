"""The agents' processes: which one runs a session, and which agent launched it."""
