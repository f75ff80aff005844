"""Kilo CLI, a fork of OpenCode that keeps the tables of OpenCode 1.x."""

from dataclasses import replace

from ..model.facts import Message
from ..model.session import Ref
from . import roots
from .opencode import OpenCode
from .opencode.parser import OpenCodeParser


class KiloParser(OpenCodeParser):
    """A fork also copies each child. Such a copy is no agent, so a child is listed once it has a message of its own."""

    def is_listed_from_the_start(self) -> bool:
        return self.header.verdict != "subagent" and super().is_listed_from_the_start()

    def say(
        self, messages: list[Message], at: int | None, *, inherited: bool = False, speaker: Ref | None = None
    ) -> None:
        super().say(messages, at, inherited=inherited, speaker=speaker)
        if not inherited:
            super().list_session()

    def list_session(self) -> None:
        if self.header.verdict != "subagent":
            super().list_session()


class Kilo(OpenCode):
    name = "kilo"
    version = OpenCode.version  # Whatever changes OpenCode's facts changes these.
    roots = roots.kilo
    files = ("kilo.db", "kilo-*.db")
    parser = KiloParser
    wire_format = replace(OpenCode.wire_format, standard=False)
    programs = ("kilo", "kilocode", "@kilocode/cli")
    resumes_with = ("kilo", "--session")
    session_variable = None
