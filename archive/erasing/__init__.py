"""Deleting sessions, and keeping them from coming back."""
