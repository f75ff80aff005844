"""Tools for the tests of a plugin."""
