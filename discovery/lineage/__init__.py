"""Decide who each agent's parent is, from the evidence."""
