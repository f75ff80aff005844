"""Lineage that lies between tools: shell launches, and what orchestrators' plugins find in others' conversations."""

import weakref

from ...discovery.lineage import shell_launches
from ...model.errors import KintailError
from ...model.facts import Facts, Launch, Message
from ...model.session import Ref
from ...vendors import PLUGINS
from ...vendors.fields import remember
from ...vendors.plugin import Plugin
from ...vendors.records import Record


class Overhearing:
    """Keeps in `memory`:

    - `prompted`: the session's first prompt has been heard
    - `calls`: each open call that matters, with its tool, its launches and the plugins that await its result
    """

    def __init__(self, plugin: Plugin, memory: Record, facts: Facts, failures: dict[str, str]) -> None:
        self._failures = failures
        self._plugin = plugin
        self._program = shell_launches.any_program()
        self._memory = memory
        self._calls: dict[str, Record] = memory.setdefault("calls", {})
        self._facts: Facts = weakref.proxy(facts)  # It owns us, and a cycle would keep its whole batch in memory.

    def hear(self, session: Ref, message: Message, at: int | None) -> None:
        """For each message that is not known to be a copy."""
        if message.kind == "tool_call":
            self._called(session, message, at)
        elif message.kind == "tool_result":
            if self._calls and (call := self._calls.pop(message.call or "", None)):
                self._returned(session, call, message._replace(tool=call["tool"]), at)
        elif message.role == "user" and not self._memory.get("prompted"):
            self._prompted(session, message, at)

    def _prompted(self, session: Ref, prompt: Message, at: int | None) -> None:
        self._memory["prompted"] = True
        traits = self._facts.traits(session)
        if traits.verdict != "not_subagent":
            return
        if self._plugin.programs:
            for token in shell_launches.tokens_of_prompt(self._plugin.name, prompt.text):
                self._facts.start(session, token, traits.began or at)
        for listener in PLUGINS.listeners:
            self._tell(listener, session, prompt, at)

    def _called(self, session: Ref, call: Message, at: int | None) -> None:
        launches = shell_launches.launches_in(self._plugin, call, at) if at and self._program.search(call.text) else []
        for launch, _ in launches:
            self._facts.launch(session, launch)
        awaiting = [listener.name for listener in PLUGINS.listeners if self._awaits(listener, call)]
        if call.call and (launches or awaiting):
            kept = [[list(launch), lingers] for launch, lingers in launches]
            remember(self._calls, call.call, {"tool": call.tool, "launches": kept, "awaiting": awaiting})

    def _returned(self, session: Ref, call: Record, result: Message, at: int | None) -> None:
        for fields, lingers in call["launches"]:
            launch = Launch(*fields)
            self._facts.launch(session, shell_launches.ended(launch, lingers, result, at or launch.at or 0))
        for listener in PLUGINS.listeners:
            if listener.name in call["awaiting"]:
                self._tell(listener, session, result, at)

    def _tell(self, listener: Plugin, session: Ref, message: Message, at: int | None) -> None:
        try:
            listener.overhear(session._replace(vendor=self._plugin.name), message, at, self._facts)
        except KintailError:
            raise
        except Exception as error:
            self._failed(listener, error)

    def _awaits(self, listener: Plugin, call: Message) -> bool:
        try:
            return listener.awaits(call)
        except Exception as error:
            self._failed(listener, error)
            return False

    def _failed(self, listener: Plugin, error: Exception) -> None:
        """The line is not damaged, and is not the listener's to spoil."""
        self._failures[listener.name] = f"it failed on a {self._plugin.name} transcript ({type(error).__name__})"
