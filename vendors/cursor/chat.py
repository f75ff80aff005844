"""Read the lines of one chat, from whichever store."""

import re

from ...model.facts import Facts, Header, Launch, Message, Usage
from ...model.session import Ref
from ..capabilities import QUESTION
from ..edited_prompts import place_prompt
from ..fields import as_text, count, embedded, fingerprint, milliseconds, moment, strings, table, text, word
from ..parser import Parser
from ..records import Record
from ..tools import is_spawn
from . import layout
from .lines import as_line
from .messages import messages_in, time_in, unwrapped

# A store that was compacted before kintail first read it lacks the chat's beginning, which a transcript keeps.
_FULLNESS = {"compacted": 1, "text": 2, "transcript": 3, "cli": 4, "ide": 4}
_WORKSPACE = re.compile(r"^Workspace Path: (/.*)|path of the user's workspace is (/.*?)\.?(?:\. |$|<)", re.MULTILINE)
_QUESTION_TOOLS = ("AskQuestion", "ask_question")
_STOPPED = re.compile(r"user aborted|interrupted|cancell?ed by", re.IGNORECASE)


class Chat(Parser):
    """Keeps in `memory`:

    - `store`: which database the lines are from, if any
    - `count` and `last`: how many lines of a transcript held messages, and the last one's fingerprint
    - `at`: when the turn began, which is all that a transcript and the CLI record
    - `answered`: the turn has had some text
    - `prompts`: the position of each of a database's prompts that still stands
    - `reached` and `ended`: the newest position, and that after which the last turn ended
    """

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._place = layout.transcript_at(path)
        self.traits.folder_key = layout.folder_key(path)

    def read(self, record: Record) -> None:
        line = as_line(record)
        if line.get("type") == "chat":
            self._describe(line)
        elif not self.traits.fullness and self._place:
            self._begin_transcript(self._place)
        if line.get("type") == "turn_ended":
            self._end_turn(line)
        elif "role" in line:
            self._read_message(line)
        if self.memory.get("store") in ("cli", "compacted"):  # The CLI does not record it, so a transcript's counts.
            self.traits.updated_at = None

    def _begin_transcript(self, place: layout.Transcript) -> None:
        self.traits.fullness, self.traits.untimed = _FULLNESS["text" if place.is_text else "transcript"], True
        if place.parent:
            self.traits.top_level = place.top_level
            self.child_of(Ref(place.parent), None)

    def _describe(self, chat: Record) -> None:
        traits, at = self.traits, milliseconds(chat.get("created_at"))
        traits.fullness = _FULLNESS[self.memory.setdefault("store", chat["store"])]
        traits.saw(at)
        traits.title, traits.agent = word(chat.get("title")), word(chat.get("agent"))
        traits.branch, traits.top_level = traits.branch or word(chat.get("branch")), word(chat.get("top_level"))
        traits.model = _model(chat) or traits.model
        self._enter_workspace(word(chat.get("folder")))
        if parent := word(chat.get("parent")):
            self.child_of(Ref(parent), at, word(chat.get("call")))
        for child in strings(chat.get("children")):
            self.spawned(Ref(child), None, None)

    def _end_turn(self, line: Record) -> None:
        status, error = line.get("status"), as_text(line.get("error"))
        self.memory["ended"] = line.get("position")
        if status in ("success", "completed"):
            self.end("completed" if self.memory.get("answered") else "no_answer")
        else:
            stopped = status in ("aborted", "cancelled", "canceled", "interrupted") or _STOPPED.search(error)
            self.end("interrupted" if stopped else "failed", error or status)

    def _read_message(self, line: Record) -> None:
        memory, key = self.memory, word(line.get("id")) or self._key_of(line)
        messages = messages_in(line, key)
        prompt = next((message for message in messages if message.role == "user"), None)
        if line["role"] == "user" and ((began := time_in(line)) or prompt):
            memory["at"] = began
        at = moment(line.get("timestamp")) or memory.get("at")
        if prompt and self._place and self.traits.prompt is None:
            self._look_for_task(self._place.parent, prompt.text, at)
        is_newest = self._advance(line, prompt)
        self._look_for_workspace(line, messages)
        with self.keeping_state(not is_newest):
            self.say(messages, at)
            if line.get("open"):
                self.end("running")
        if is_newest:
            answers = any((message.role, message.kind) == ("assistant", "text") for message in messages)
            memory["answered"] = answers or (not prompt and memory.get("answered", False))
            self.traits.waiting_for = QUESTION if messages and messages[-1].tool in _QUESTION_TOOLS else None
        self._count(key, table(line.get("message")), at)
        for message in messages if self._place else ():
            if is_spawn(message):
                self._offer_task(message)

    def _key_of(self, line: Record) -> str:
        """A key that survives a rewrite of the transcript. A prompt that is written twice in a row gets one."""
        mark = fingerprint(as_text(line.get("message")))
        if line["role"] != "user" or self.memory.get("last") != mark:
            self.memory.update(count=self.memory.get("count", 0) + 1, last=mark)
        return f"{self.memory['count']} {mark}"

    def _advance(self, line: Record, prompt: Message | None) -> bool:
        """Returns whether the line is the chat's newest. A new prompt in an old one's place takes the rest back."""
        if type(position := line.get("position")) is not int:
            return True
        memory = self.memory
        prompts: dict[str, int] = memory.setdefault("prompts", {})
        if line.get("isSummary"):  # Positions begin again.
            prompts.clear()
            memory["reached"] = position
        if prompt and place_prompt(prompts, prompt.key, position, self.session, self.facts):
            memory.update(reached=position, ended=None)
        memory["reached"] = max(position, memory.get("reached", 0))
        return position == memory["reached"] != memory.get("ended")

    def _count(self, key: str, message: Record, at: int | None) -> None:
        self.traits.model = _model(message) or self.traits.model
        if usage := table(message.get("usage")):
            taken, given = (count(usage.get(name)) or None for name in ("input_tokens", "output_tokens"))
            self.spend(Usage(key, None, taken, 0, 0, given, "cursor", summed=True), at)

    def _look_for_workspace(self, line: Record, messages: list[Message]) -> None:
        key = self.traits.folder_key
        for message in messages:
            if self.traits.cwd:
                return
            if message.role == "system" and "<user_info>" in message.text:
                stated = _WORKSPACE.search(message.text)
                self._enter_workspace(stated and word(stated[1] or stated[2]))
            elif message.action and key:
                named = filter(None, (message.action.folder, *message.action.paths))
                self._enter_workspace(next(filter(None, (layout.folder_above(path, key) for path in named)), None))
            else:
                self._enter_workspace(word(line.get("folder")))

    def _enter_workspace(self, folder: str | None) -> None:
        if folder:
            self.enter(folder)
            self.facts.name_folder(layout.key_of_folder(folder), folder)

    def _offer_task(self, call: Message) -> None:
        """A transcript's call has no id, so only the prompt ties it to its child, and gives that a type and title."""
        given = table(unwrapped(call.tool or "", embedded(call.text))[1])
        task, basis = fingerprint(text(given.get("prompt")).strip()), "the parent's call gave it its prompt"
        launch = Launch("", basis, agent=word(given.get("subagent_type")), title=word(given.get("description")))
        self.facts.launch(self.session, launch._replace(token=f"cursor {self.session.name} {task}", max_children=None))
        if project := self.traits.folder_key:  # The CLI can put a child's transcript beside its parent's.
            self.facts.launch(self.session, launch._replace(token=f"{project} {task}"))

    def _look_for_task(self, parent: str | None, prompt: str, at: int | None) -> None:
        if among := f"cursor {parent}" if parent else self.traits.folder_key:
            self.facts.start(self.session, f"{among} {fingerprint(prompt.strip())}", at)


def _model(fields: Record) -> str | None:
    """`default` leaves the choice to Cursor, which does not record it."""
    name = word(fields.get("model"))
    return None if name == "default" else name
