"""Read one session's archived items in order: its row, and each version of each message."""

import re

from ...model.facts import Facts, Header, Usage
from ...model.session import Ref
from ..fields import count, dollars, embedded, milliseconds, table, text, word
from ..parser import Parser
from ..records import Record
from .entries import Entry, as_item, entry_of, is_damaged
from .messages import messages_in
from .reverts import Reverts
from .schema import MESSAGE, REMOVAL, SESSION
from .spawns import claim_call, read_spawns
from .turns import Turns

_PLACEHOLDER = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z(?: \(fork #\d+\))?")
_ROLE_SUFFIX = re.compile(r" \(@[^()]+ subagent\)\Z")


class OpenCodeParser(Parser):
    """Keeps in `memory`:

    - `born`, `parent`, `directory`: from the session's row
    - `moved`: it has left the folder in which it began, which its row then no longer names
    - `modelled`: when the reply began that gave it its model
    - `turns`, `reverts`, `spawns`: see those modules
    """

    listed_when_empty = False

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._turns = Turns(memory.setdefault("turns", {}))
        self._reverts = Reverts(self.session, memory.setdefault("reverts", {}), facts)
        if header.born:  # No session's row is uploaded, and a fork's copies are known by being older than it.
            memory.setdefault("born", header.born)
            self.traits.saw(header.born)

    def read(self, record: Record) -> None:
        item = as_item(record)
        row = item["row"]
        if item["table"] == SESSION:
            self._read_session(row)
        elif item["table"] == REMOVAL:
            self._reverts.read_removal(row)
        else:
            self._read_message(row, amended=item["stage"] == "amended")
        self.end(*self._turns.standing)
        if item["table"] == MESSAGE and is_damaged(row):
            raise ValueError("a row's data is no JSON object")

    def _read_session(self, row: Record) -> None:
        traits, memory = self.traits, self.memory
        born, parent, directory = milliseconds(row["time_created"]), word(row["parent_id"]), word(row["directory"])
        traits.saw(born)
        if parent and parent != memory.get("parent"):
            self.child_of(Ref(parent), born)
        memory.update(born=born, parent=parent, directory=directory)
        if origin := word(row.get("fork_session_id")):
            self.fork_of(Ref(origin))
        if directory:
            self.facts.folder(directory)
            traits.cwd = traits.cwd if memory.get("moved") else directory
        title = text(row["title"])
        traits.title = None if _PLACEHOLDER.fullmatch(title) else word(_ROLE_SUFFIX.sub("", title) if parent else title)
        traits.agent, traits.release = word(row.get("agent")) or traits.agent, word(row.get("version"))
        if "modelled" not in memory:
            traits.model = word(table(embedded(row.get("model"))).get("id"))
        self._turns.read_session(row)
        self._reverts.stage(word(table(row.get("revert")).get("messageID")))

    def _read_message(self, row: Record, amended: bool) -> None:
        entry = entry_of(row)
        inherited = entry.created is not None and entry.created < (self.memory.get("born") or 0)
        self._note_folders(row, entry, inherited)
        if inherited and not amended and not self.traits.forked_from:
            # No session has the second name, so under a limit on folders the fork stays at home.
            origin = word(row.get("origin")) or f"unknown origin of {self.session.name}"
            self.facts.origin(self.session, Ref(origin))
        messages, unprompted = messages_in(entry), self.traits.prompt is None
        self.say(messages, entry.created, inherited=inherited)
        if tokens := table(entry.info.get("tokens")):
            self.facts.usage(self.session, _usage(entry, tokens), entry.created, inherited)
        typed = next((message.text for message in messages if message.role == "user"), None)
        self._turns.read_message(row, entry, typed is not None)
        if typed:
            self._reverts.read_prompt(entry)
        if inherited:
            return
        self.traits.saw(entry.completed)
        if typed and unprompted and (parent := self.memory.get("parent")) and "type" in row:
            claim_call(self.session, parent, self.traits.title or "", typed, self.memory["born"], self.facts)
        if entry.kind in ("user", "assistant") and entry.info.get("summary") is not True:
            self._note_agent(entry)
            read_spawns(self.session, entry, self.memory.setdefault("spawns", {}), self.facts)

    def _note_agent(self, entry: Entry) -> None:
        traits, created = self.traits, entry.created or 0
        traits.agent = traits.agent or word(entry.info.get("agent")) or word(entry.info.get("mode"))
        if (model := word(entry.info.get("modelID"))) and created >= self.memory.get("modelled", 0):
            self.memory["modelled"], traits.model = created, model

    def _note_folders(self, row: Record, entry: Entry, inherited: bool) -> None:
        self.traits.current_folder = word(table(entry.info.get("path")).get("cwd")) or self.memory.get("directory")
        folders = [self.traits.current_folder]
        if entry.kind == "location-switched":
            left = _directory_in(table(row["data"]).get("previous"))
            folders += [left, _directory_in(row["data"])]
            if left and not inherited and not self.memory.get("moved"):
                self.memory["moved"], self.traits.cwd = True, left
        for folder in filter(None, folders):
            self.facts.folder(folder)


def _directory_in(place: object) -> str | None:
    return word(table(table(place).get("location")).get("directory"))


def _usage(entry: Entry, tokens: Record) -> Usage:
    cache, info = table(tokens.get("cache")), entry.info
    read, written = count(cache.get("read")), count(cache.get("write"))
    taken, given = count(tokens.get("input")) + read + written, count(tokens.get("output"))
    # Some releases count the reasoning within `output`, which their total gives away.
    if count(tokens.get("total")) != taken + given:
        given += count(tokens.get("reasoning"))
    model, provider = word(info.get("modelID")), word(info.get("providerID"))
    return Usage(info["id"], model, taken, read, written, given, provider, dollars=dollars(info.get("cost")))
