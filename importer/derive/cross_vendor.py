"""Find parent links between vendors in a conversation: shell launches, and the receipts of orchestrators."""

from collections.abc import Iterable

from ...discovery.lineage import printed_ids, shell_launches
from ...model.errors import KintailError
from ...model.facts import Facts, Said
from ...model.message import Action, Message
from ...model.session import Ref
from ...vendors import PLUGINS
from ...vendors.fields import remember
from ...vendors.plugin import Plugin
from ...vendors.records import Record
from .launching_calls import LaunchingCalls

# The task need not be the first: a later record may show that what came before it was injected.
_MOST_OPENING_PROMPTS = 16


class CrossVendor:
    """Keeps in `memory`:

    - `began`: the session's start has been reported
    - `prompts`: how many opening prompts have been heard. It is set to the most once the agent has responded
    - `calls`: each open call whose result plugins await, with its tool and those plugins
    - `launching`: the memory of `LaunchingCalls`
    """

    def __init__(self, plugin: Plugin, session: Ref, memory: Record, facts: Facts) -> None:
        self.is_opening = True
        self._plugin = plugin
        self._session = session
        self._memory = memory
        self._calls: dict[str, Record] = memory.setdefault("calls", {})
        self._facts = facts
        self._launching = LaunchingCalls(memory.setdefault("launching", {}), facts)

    def hear_opening(self, messages: Iterable[Said]) -> None:
        """Call it after each record while the session `is_opening`, since its traits count as they stand then."""
        if "began" not in self._memory:
            self._began()
        for session, _, _, message, at, inherited, _ in messages:
            if inherited:
                continue
            if message.role == "assistant":
                self._memory["prompts"] = _MOST_OPENING_PROMPTS
            elif message.role == "user" and message.kind not in ("tool_call", "tool_result") and self._takes_prompts:
                self._prompted(session, message, at)
        self.is_opening = self._takes_prompts or "began" not in self._memory

    def called(self, said: Said, action: Action) -> None:
        self._launching.called(said, action)
        call = said.message
        awaiting = [listener.name for listener in PLUGINS.listeners if self._awaits(listener, call)]
        if call.call and awaiting:
            remember(self._calls, call.call, {"tool": call.tool, "awaiting": awaiting})

    def returned(self, said: Said) -> None:
        session, _, _, result, at, _, _ = said
        self._launching.returned(session, result, at)
        if call := self._calls.pop(result.call or "", None):
            for listener in PLUGINS.listeners:
                if listener.name in call["awaiting"]:
                    self._tell(listener, session, result._replace(tool=call["tool"]), at)

    @property
    def _takes_prompts(self) -> bool:
        return self._memory.get("prompts", 0) < _MOST_OPENING_PROMPTS

    def _prompted(self, session: Ref, prompt: Message, at: int | None) -> None:
        self._memory["prompts"] = self._memory.get("prompts", 0) + 1
        traits = self._facts.traits(session)
        if traits.verdict != "not_subagent":
            return
        if self._plugin.programs and not traits.untimed:
            for token in shell_launches.tokens_of_prompt(self._plugin.name, prompt.text):
                self._facts.start(session, token, traits.began or at)
        for listener in PLUGINS.listeners:
            self._tell(listener, session, prompt, at)

    def _began(self) -> None:
        traits = self._facts.traits(self._session)
        if traits.began and traits.verdict:
            self._memory["began"] = True
            if traits.verdict == "not_subagent" and self._plugin.programs and not traits.untimed:
                for token in printed_ids.tokens_of_session(self._plugin.name, self._session.name):
                    self._facts.start(self._session, token, traits.began)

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
        failure = f"it failed on a {self._plugin.name} transcript ({type(error).__name__})"
        self._facts.plugin_failures[listener.name] = failure
