"""The evidence for who each agent's parent is."""
