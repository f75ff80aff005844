"""A plugin per program: where its files are, their verdicts, and what their lines mean."""

from .claude import Claude
from .codex import Codex
from .plugin import Plugin

PLUGINS: dict[str, Plugin] = {plugin.name: plugin for plugin in (Codex(), Claude())}
