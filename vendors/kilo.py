"""Kilo CLI, a fork of OpenCode that keeps the tables of OpenCode 1.x."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from .opencode import OpenCode
from .plugin import SingleFile


class Kilo(OpenCode):
    name = "kilo"
    version = OpenCode.version  # Whatever changes OpenCode's facts changes these.
    files = ("kilo.db", "kilo-*.db")
    file_variable = "KILO_DB"
    wire_format = replace(OpenCode.wire_format, standard=False)
    programs = ("kilo", "kilocode", "@kilocode/cli")
    session_variable = None

    def roots(self, home: Path, environment: Mapping[str, str]) -> list[Path | SingleFile]:
        """A file with OpenCode's name is Kilo's only in Kilo's own folder, so `files` cannot name it."""
        roots = super().roots(home, environment)
        folders = (root for root in roots if isinstance(root, Path))
        return [*roots, *(SingleFile(file) for folder in folders for file in sorted(folder.glob("opencode-*.db")))]
