"""The daemon as a launchd agent."""
