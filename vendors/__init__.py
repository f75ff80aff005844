"""A plugin per program: where its files are, their verdicts, and what their lines mean."""

from .registry import Registry

PLUGINS = Registry()
