"""Forget, restore and verify what is archived."""
