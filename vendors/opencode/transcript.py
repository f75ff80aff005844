"""Read one session's archived items in order: its row, and each version of each message."""

import os
import re

from ...model.facts import Facts, Usage
from ...model.session import Ref
from ..fields import count, embedded, milliseconds, opening, table, text, word
from ..records import Record
from .entries import Entry, entry_of, is_damaged
from .messages import messages_in
from .schema import SESSION
from .spawns import claim_call, read_spawns
from .turns import Turns

_PLACEHOLDER = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z")
_ROLE_SUFFIX = re.compile(r" \(@[^()]+ subagent\)\Z")


class Transcript:
    """Keeps in `memory`:

    - `born`, `parent`, `directory`: from the session's row
    - `moved`: it has left the folder in which it began, which its row then no longer names
    - `prompted`: its first own prompt has been read
    - `modelled`: when the reply began that gave it its model
    - `turns`, `spawns`: see those modules
    """

    def __init__(self, session: Ref, memory: Record, facts: Facts) -> None:
        self._session = session
        self._memory = memory
        self._facts = facts
        self._traits = facts.traits(session)
        self._turns = Turns(memory.setdefault("turns", {}))

    def read(self, record: Record) -> None:
        row = record["row"]
        if record["table"] == SESSION:
            self._read_session(row)
        else:
            self._read_message(row, amended=record["stage"] == "amended")
        self._traits.state = self._turns.state or "running"  # A session's row is there before its prompt.
        if record["table"] != SESSION and is_damaged(row):
            raise ValueError("a row's data is no JSON object")

    def _read_session(self, row: Record) -> None:
        traits, memory = self._traits, self._memory
        born, parent, directory = milliseconds(row["time_created"]), word(row["parent_id"]), word(row["directory"])
        traits.saw(born)
        if parent and parent != memory.get("parent"):
            self._facts.link(self._session, Ref(parent), "header", None, born)
        memory.update(born=born, parent=parent, directory=directory)
        if origin := word(row.get("fork_session_id")):
            traits.forked_from = origin
            self._facts.origin(self._session, Ref(origin))
        if directory:
            self._facts.folder(directory)
            traits.cwd = traits.cwd if memory.get("moved") else directory
        title = text(row["title"])
        traits.title = None if _PLACEHOLDER.fullmatch(title) else word(_ROLE_SUFFIX.sub("", title) if parent else title)
        traits.agent = word(row.get("agent")) or traits.agent
        if "modelled" not in memory:
            traits.model = word(table(embedded(row.get("model"))).get("id"))
        self._turns.read_session(row)

    def _read_message(self, row: Record, amended: bool) -> None:
        entry = entry_of(row)
        inherited = entry.created is not None and entry.created < (self._memory.get("born") or 0)
        self._note_folders(row, entry, inherited)
        if inherited and not amended and not self._traits.forked_from:
            # No session has the second name, so under a limit on folders the fork stays at home.
            origin = word(row.get("origin")) or f"unknown origin of {self._session.name}"
            self._facts.origin(self._session, Ref(origin))
        messages = messages_in(entry)
        if not inherited:
            for at in (entry.created, entry.completed, *(message.at for message in messages)):
                self._traits.saw(at)
        self._facts.messages(self._session, messages, entry.created, inherited)
        if tokens := table(entry.info.get("tokens")):
            self._facts.usage(self._session, _usage(entry, tokens), entry.created, inherited)
        typed = next((message.text for message in messages if message.role == "user"), None)
        self._turns.read_message(row, entry, typed is not None)
        if not inherited:
            self._read_own(row, entry, typed)

    def _read_own(self, row: Record, entry: Entry, typed: str | None) -> None:
        traits, memory = self._traits, self._memory
        if typed and not memory.get("prompted"):
            memory["prompted"], traits.prompt = True, opening(typed)
            if (parent := memory.get("parent")) and "type" in row:
                claim_call(self._session, parent, traits.title or "", typed, memory["born"], self._facts)
        if entry.kind not in ("user", "assistant") or entry.info.get("summary") is True:
            return
        agent = word(entry.info.get("agent")) or word(entry.info.get("mode"))
        traits.agent = traits.agent or agent
        if (model := word(entry.info.get("modelID"))) and (entry.created or 0) >= memory.get("modelled", 0):
            memory["modelled"], traits.model = entry.created or 0, model
        read_spawns(self._session, entry, memory.setdefault("spawns", {}), self._facts)

    def _note_folders(self, row: Record, entry: Entry, inherited: bool) -> None:
        cwd = word(table(entry.info.get("path")).get("cwd")) or self._memory.get("directory") or ""
        folders = [cwd]
        for part in entry.parts:
            if workdir := word(table(table(part.get("state")).get("input")).get("workdir")):
                folders.append(os.path.join(cwd, workdir))
        if entry.kind == "location-switched":
            left, entered = _directory_in(table(row["data"]).get("previous")), _directory_in(row["data"])
            folders += [left, entered]
            if left and not inherited and not self._memory.get("moved"):
                self._memory["moved"], self._traits.cwd = True, left
        for folder in filter(None, folders):
            self._facts.folder(folder)


def _directory_in(place: object) -> str:
    return word(table(table(place).get("location")).get("directory")) or ""


def _usage(entry: Entry, tokens: Record) -> Usage:
    cache = table(tokens.get("cache"))
    read, written = count(cache.get("read")), count(cache.get("write"))
    return Usage(
        entry.info["id"],
        word(entry.info.get("modelID")),
        count(tokens.get("input")) + read + written,
        read,
        written,
        count(tokens.get("output")) + count(tokens.get("reasoning")),
    )
