"""A conversation as the lines that `kintail show` prints."""

from collections import defaultdict
from collections.abc import Iterator

from rich.text import Text

from ...archive import Archive
from ...model.session import queued_input
from ...views import figures
from ...views.agent import Agent
from ...views.conversation.blocks import Block
from ...views.conversation.entry import Entry
from ...views.conversation.outline import Outline
from ...views.conversation.parts import Conversation, Day
from ...views.pricing.spend import Spend
from ...views.sanitizer import Sanitizer
from ...views.text import abridged, inert, one_line
from ...views.usage import Costs
from ..rows import DESCRIPTION, PLAIN, aligned, describe, short_id
from ..terminal import console

# What a folded block keeps, in characters and in lines. What is said is never folded.
_FOLDED = {"command": (8000, 80), "diff": (8000, 80)}
_FOLDED_OTHER = (1500, 12)

_ROLE_STYLES = {"user": "bold green", "assistant": "bold blue", "tool": "bold magenta", "system": "bold dim"}
_REMARK_STYLES = {"failed": "bold red", "undone": "yellow"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_INDENT = "  "  # Before all transcript text, so that none can pass for a heading.


class Printer:
    def __init__(self, archive: Archive, session: int, *, fold: bool) -> None:
        self._archive, self._session, self._fold = archive, session, fold
        self._newest = 0
        self._undone = 0
        self._states: dict[int, str] = {}
        """Of the session and its children, as last printed."""
        self._day = ""
        self._queued: str | None = None

    def news(self) -> Iterator[Text]:
        """The lines for all that has not been printed yet. Call it inside `reading()`."""
        archive, printed, no_costs = self._archive, self._newest, Costs(defaultdict(Spend), defaultdict(Spend))
        conversation = Conversation(archive, archive.listing.get(self._session), Sanitizer(None), no_costs, tree=False)
        if not self._states:
            yield from self._heading(conversation)
        if (undone := archive.messages.undone_count(self._session, printed) - self._undone) > 0:
            yield from (Text(), Text(f"undone: {figures.counted(undone, 'message')} above", "yellow"))
        outline = Outline(archive, self._session)
        rows = [row for row in outline.rows() if max(row, outline.result_of(row) or 0) > printed]
        self._newest = max(outline.messages, default=0)
        self._undone = archive.messages.undone_count(self._session, self._newest)
        for part in conversation.excerpt(outline, rows, last=True):
            if isinstance(part, Entry):
                yield from self._late_result(part) if part.stored.id <= printed else self._entry(part)
            elif isinstance(part, Day) and part.date != self._day:
                self._day = part.date
                yield from (Text(), Text(f"── {part.date} ──", "dim"))
            elif not isinstance(part, Day) and part.part == "card":
                yield from self._card(conversation, part.agent)
        for child in conversation.children():  # One may turn up, or end, after its call was printed.
            yield from self._card(conversation, child)
        yield from self._ending(conversation.agent)

    def _heading(self, conversation: Conversation) -> Iterator[Text]:
        agent = conversation.agent
        session, self._states[self._session] = agent.session, agent.state
        facts = {
            "started": figures.local_time(session.started_at),
            "in": session.cwd,
            "on": session.branch,
            "model": session.model,
            "parent": agent.about["parent"],
            "forked from": session.forked_from,
        }
        yield Text(one_line(session.label), "cyan")
        yield from aligned([describe(session)], DESCRIPTION)
        yield from self._wrapped(one_line(", ".join(f"{n} {value}" for n, value in facts.items() if value)), "dim", "")
        yield from self._reason(agent)
        if not session.listed:
            yield from self._report(conversation, agent)

    def _ending(self, agent: Agent) -> Iterator[Text]:
        """Input that the agent has not been given, and why the session ended if it did so while it was followed."""
        queued = queued_input(agent.session.details)
        if queued and queued != self._queued:
            yield Text()
            yield from self._wrapped(self._folded(Block("plain", f"Typed, and still queued: {queued}")), "yellow")
        self._queued = queued
        if self._states[self._session] != agent.state:
            self._states[self._session] = agent.state
            yield from self._reason(agent)

    def _card(self, conversation: Conversation, child: Agent) -> Iterator[Text]:
        if self._states.get(child.session.id) == child.state:
            return
        self._states[child.session.id] = child.state
        name = Text.assemble(("└─ ", "dim"), (short_id(self._archive, child.session), "cyan"))
        yield from aligned([[name, *describe(child.session)]], (PLAIN, *DESCRIPTION))
        yield from self._reason(child)
        yield from self._report(conversation, child)

    def _reason(self, agent: Agent) -> Iterator[Text]:
        if agent.reason:
            yield from self._wrapped(self._folded(Block("plain", f"Reason: {agent.reason}")), "red")

    def _report(self, conversation: Conversation, agent: Agent) -> Iterator[Text]:
        for heading, text in conversation.report(agent).texts.items():
            yield from self._wrapped(self._folded(Block("plain", f"{heading}: {text}")))

    def _entry(self, entry: Entry) -> Iterator[Text]:
        yield from (Text(), _title(entry))
        if self._fold and (entry.is_harness or entry.stored.inherited):
            yield _preview(entry, f" ({sum(len(block.text) for block in entry.blocks):,} characters; --full)")
            return
        for block in entry.blocks:
            yield from self._block(block, entry)

    def _late_result(self, entry: Entry) -> Iterator[Text]:
        """The result of a call that was printed without it. Other rows may have come between, so it names the call."""
        yield from (Text(), _title(entry, " result"), _preview(entry))
        yield from self._block(entry.blocks[-1], entry)

    def _block(self, block: Block, entry: Entry) -> Iterator[Text]:
        if entry.is_speech:
            yield from self._wrapped(inert(block.text).rstrip(), "dim" if entry.stored.undone else "")
            return
        text = self._folded(block)
        if block.form == "diff":
            yield from [Text(_INDENT + one_line(block.label), "bold")] if block.label else ()
            yield from (Text(_INDENT + line, _DIFF_STYLES.get(line[:1], "")) for line in text.split("\n") if text)
        elif block.form == "command":
            yield Text.assemble((f"{_INDENT}$ ", "dim"), text.replace("\n", f"\n{_INDENT}  "))
        elif block.form == "output":
            yield from self._wrapped(text, "red" if entry.failed else "dim", f"{_INDENT}│ ") if text else ()
        else:
            yield from self._wrapped(f"{one_line(block.label)}: {text}" if block.label else text, "dim")

    def _folded(self, block: Block) -> str:
        text = inert(block.text).rstrip()
        return abridged(text, *_FOLDED.get(block.form, _FOLDED_OTHER), advice="; see --full") if self._fold else text

    def _wrapped(self, text: str, style: str = "", prefix: str = _INDENT) -> Iterator[Text]:
        """Inert text behind a prefix. Only where text is folded are long lines broken, to keep them behind it."""
        if not self._fold:
            yield Text(prefix + text.replace("\n", f"\n{prefix}"), style)
            return
        for line in Text(text).wrap(console(), max(console().width - len(prefix), 20)):
            yield Text(prefix + line.plain.rstrip(), style)


def _title(entry: Entry, suffix: str = "") -> Text:
    role = "tool" if entry.message.kind == "tool_call" else entry.message.role
    title = Text(one_line(entry.label + suffix), "bold red" if entry.failed else _ROLE_STYLES[role])
    time = figures.local_time(entry.stored.at, "%H:%M:%S")
    remarks = filter(None, (time, *entry.remarks, "inherited" * entry.stored.inherited))
    return Text("  ").join([title, *(Text(remark, _REMARK_STYLES.get(remark, "dim")) for remark in remarks)])


def _preview(entry: Entry, remark: str = "") -> Text:
    line = Text(_INDENT + entry.preview, "dim")
    line.truncate(max(console().width - len(remark), 20), overflow="ellipsis")
    return line.append(remark, "italic")
