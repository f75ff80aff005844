"""Answers for a model: redacted, then cut, and paged so that each is small."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple, cast

import orjson

from ..archive import Archive
from ..archive.facts.messages import StoredMessage
from ..importer.message_text import Texts
from ..model.filter import Filter
from ..model.query import Query
from ..model.session import Session, ShownState
from .activity import Activity, activity_document
from .at_work import at_work_below
from .changes.blame import blame
from .changes.checkout import CheckedOutFile
from .changes.files import ChangedFile, changed_by, commit_document, file_document, unconfirmed_documents
from .documents import Document, message_document
from .ending import Progress, final_answer
from .evidence import MEANINGS, ancestry, link_documents, merge_documents, spawning_call, task_of
from .hits import Hit, find
from .pricing.prices import Prices
from .pricing.spend import Spend
from .sanitizer import Sanitizer
from .text import shortened
from .usage import Group, Grouping, family_costs, report

_PAGE_BYTES = 16_000  # Bytes of items in a reply: about 5,000 tokens.
_MOST_ITEMS = 100
_MOST_WITHIN = 5  # Items of a list inside an item.
_LAST_WORK = 3  # Messages.
# Characters.
_FIELD = 300
_ANSWER = 1000
_MESSAGE = 2000
_LONE_MESSAGE = 10_000

_BRIEF = (
    *("id", "vendor", "agent", "title", "state", "waiting_for", "missing", "closed", "parent", "provenance"),
    *("forked_from", "cwd", "model", "started_at", "updated_at"),
)


class Page(NamedTuple):
    offset: int
    limit: int

    @property
    def size(self) -> int:
        return min(self.limit, _MOST_ITEMS)

    @property
    def to_fetch(self) -> int:
        """How many to fetch, to know whether there is another page."""
        return self.offset + self.size + 1


class Replies:
    """The answers of the MCP tools. Each is read in a transaction of its own."""

    def __init__(self, archive: Archive, sanitizer: Sanitizer) -> None:
        self._archive = archive
        self._sanitizer = sanitizer
        self._texts = Texts(archive)

    def children(self, parent: Session, prices: Prices, page: Page) -> Document:
        with self._archive.reading():
            family = self._archive.listing.members(parent.root)
            child_counts = Counter(member.parent for member in family)
            children = [member for member in family if member.parent == parent.id]
            below, costs = at_work_below(self._archive), family_costs(self._archive, prices, [parent.root])
            items = (
                self._child(child, child_counts[child.id])
                | self._activity(child, below.get(child.id), costs.own[child.id])
                for child in children[page.offset :]
            )
            return {"session": self._brief(parent), "total": len(children), **_paged("children", items, page)}

    def ancestry(self, session: Session, page: Page) -> Document:
        with self._archive.reading():
            chain = ancestry(self._archive, session)
            return {"total": len(chain), **_paged("chain", map(self._hop, chain[page.offset :]), page)}

    def ending(self, progress: Progress) -> Document:
        """How a wait came out. Descendants that are still at work, or did not complete, are named."""
        session, descendants, pending = progress
        others = [member for member in descendants if member not in pending and member.state != "completed"]
        named = {"pending": pending, "not_completed": others}
        with self._archive.reading():
            return {
                "session": self._brief(session),
                "timed_out": bool(pending),
                **self._answer_or_last_work(session, _LONE_MESSAGE),
                **{key: list(map(self._brief, some[:_MOST_WITHIN])) for key, some in named.items() if some},
            }

    def sessions(self, among: Filter, page: Page) -> Document:
        with self._archive.reading():
            sessions = self._archive.listing.matching(among, page.to_fetch)[page.offset :]
            return _paged("sessions", map(self._brief, sessions), page)

    def hits(self, query: Query, among: Filter, page: Page) -> Document:
        with self._archive.reading():
            found = find(self._archive, query, among, page.offset, page.to_fetch, self._sanitizer)
            return _paged("hits", map(self._hit, found), page)

    def usage(self, prices: Prices, among: Filter, by: Sequence[Grouping], page: Page) -> Document:
        with self._archive.reading():
            found = report(self._archive, prices, among, *by)
            summary = _compact(self._sanitizer.document(found.summary())) | {"total": self._spending(found.total)}
            return summary | _paged("rows", map(self._spending, found.groups[page.offset :]), page)

    def changes(self, session: Session, page: Page, *, tree: bool, patch: bool) -> Document:
        with self._archive.reading():
            changed = changed_by(self._archive, session, tree=tree)
            commits = [_compact(self._sanitizer.document(commit_document(made))) for made in changed.commits]
            files = (self._changed_file(file, patch) for file in changed.files[page.offset :])
            about: Document = {"session": self._brief(session), "total": len(changed.files)}
            about["commits"] = commits[-_MOST_ITEMS:]
            if unconfirmed := unconfirmed_documents(changed)[:_MOST_ITEMS]:
                about["unconfirmed"] = [_compact(self._sanitizer.document(each)) for each in unconfirmed]
            return about | _paged("files", files, page)

    def blame(self, file: CheckedOutFile, first_line: int, last_line: int | None, page: Page) -> Document:
        """The runs of lines that one call wrote. The file's own text is left out: it is not the archive's to give."""
        with self._archive.reading():
            lines = [line.document() for line in blame(self._archive, file)[first_line - 1 : last_line]]
        runs = [list(run) for (session, _), run in groupby(lines, itemgetter("session", "call")) if session]
        spans = ({"first_line": run[0]["line"], "last_line": run[-1]["line"]} | _author(run[0]) for run in runs)
        items = (_compact(self._sanitizer.document(span)) for span in islice(spans, page.offset, None))
        return {"lines": len(file.lines), "total": len(runs), **_paged("runs", items, page)}

    def messages(self, session: Session, page: Page, start: int, inherited: bool) -> Document:
        """A page of messages. An index counts inherited ones too, so that it means the same in every reply."""

        def wanted() -> Iterator[tuple[int, StoredMessage]]:
            numbered = enumerate(self._archive.messages.of_session(session.id))
            return ((index, stored) for index, stored in numbered if inherited or not stored.inherited)

        with self._archive.reading():
            total = sum(1 for _ in wanted())
            if page.offset < 0:
                chosen = list(deque(wanted(), maxlen=min(-page.offset, total)))[: page.size + 1]
            else:
                chosen = list(islice((pair for pair in wanted() if pair[0] >= page.offset), page.size + 1))
            length = _LONE_MESSAGE if page.limit == 1 else _MESSAGE
            items = (self._message(*pair, length, 0 if number else start) for number, pair in enumerate(chosen))
            kept, more = _fitting(items, page.size)
            following = chosen[len(kept)][0] if more else None
            return {"session": self._brief(session), "total": total, "messages": kept, "next_offset": following}

    def _brief(self, session: Session) -> Document:
        about = self._sanitizer.session(self._archive, session)
        return _compact({key: about[key] for key in _BRIEF})

    def _spending(self, group: Group) -> Document:
        about = self._sanitizer.document(group.document()) | {"cost": group.all.price}
        ids: Document = {by: session.label for by, session in group.standing_for.items()}
        title = {"title": self._brief(group.session).get("title")} if group.session else {}
        return _compact(about | ids | title)

    def _changed_file(self, file: ChangedFile, patch: bool) -> Document:
        about = _compact(self._sanitizer.document(file_document(file, patch=False)))
        if not patch:
            return about
        cleaned = replace(file, hunks=[hunk.cleaned(self._sanitizer.text) for hunk in file.hunks])
        text = self._sanitizer.text("".join(f"{line}\n" for line in cleaned.patch()))
        return about | {"patch": shortened(text, _LONE_MESSAGE)}

    def _child(self, child: Session, children: int) -> Document:
        about = {key: value for key, value in self._brief(child).items() if key != "parent"} | {"children": children}
        return about | self._answer_or_last_work(child)

    def _activity(self, child: Session, below: ShownState | None, spend: Spend) -> Document:
        """What the child is doing if it is at work, and whether any of its descendants are."""
        activity = Activity.of(self._archive, child, self._sanitizer)
        doing = activity_document(activity) | {"cost": spend.price} if activity else {}
        return _compact(doing | {"descendants": below})

    def _answer_or_last_work(self, session: Session, length: int = _ANSWER) -> Document:
        """The session's final answer. If there is none, the last things that it said and did itself."""
        if answer := final_answer(self._archive, session):
            return {"last_answer": self._message(self._archive.messages.index(answer), answer, length)}
        numbered = enumerate(self._archive.messages.of_session(session.id))
        own = ((i, m) for i, m in numbered if not (m.inherited or m.undone))
        last = deque(((i, m) for i, m in own if m.role in ("assistant", "tool") and m.kind != "thinking"), _LAST_WORK)
        return {"last_work": [self._message(index, stored, _FIELD) for index, stored in last]}

    def _hop(self, session: Session) -> Document:
        links = sorted(link_documents(self._archive, session), key=lambda link: link["standing"] != "agrees")
        about = self._sanitizer.document(
            {
                "spawn_call": session.spawn_call if session.parent else None,
                "evidence": [link | {"kind": MEANINGS[link["kind"]]} for link in links],
                "merges": merge_documents(self._archive, session),
            }
        )
        call = spawning_call(self._archive, session)
        task = {"spawn_prompt": shortened(self._sanitizer.text(task_of(call)), _ANSWER)} if call else {}
        return self._brief(session) | task | _compact(about)

    def _hit(self, hit: Hit) -> Document:
        index = self._archive.messages.index(hit.message) if hit.message else 0
        return _compact(hit.document() | {"title": self._brief(hit.session).get("title"), "index": index})

    def _message(self, index: int, stored: StoredMessage, length: int, start: int = 0) -> Document:
        message = self._sanitizer.message(self._texts.of(stored))
        text = message.text[start : start + length]
        while len(orjson.dumps(text)) > length * 3 // 2:  # Escapes and other scripts take more tokens a character.
            text = text[: len(text) * 3 // 4]
        end = start + len(text)
        cut = {"next_character": end, "characters": len(message.text)} if end < len(message.text) else {}
        return {"index": index} | _compact(message_document(stored, message._replace(text=""))) | {"text": text} | cut


def _author(line: Document) -> Document:
    return {key: value for key, value in line.items() if key not in ("line", "text")}


def _paged(name: str, items: Iterable[Document], page: Page) -> Document:
    kept, more = _fitting(items, page.size)
    return {name: kept, "next_offset": page.offset + len(kept) if more else None}


def _fitting(items: Iterable[Document], most: int) -> tuple[list[Document], bool]:
    """The first items that fit a page, which is at least one, and whether any are left."""
    kept: list[Document] = []
    size = 0
    for item in items:
        size += len(orjson.dumps(item))
        if kept and (len(kept) == most or size > _PAGE_BYTES):
            return kept, True
        kept.append(item)
    return kept, False


def _compact(document: Document) -> Document:
    """The document without what is null, false or empty, and with long strings and lists cut."""
    return {key: _cut(value) for key, value in document.items() if value or type(value) is int}


def _cut(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_cut, cast(list[Any], value)[:_MOST_WITHIN]))
    if isinstance(value, dict):
        return _compact(cast(Document, value))
    return shortened(value, _FIELD) if isinstance(value, str) else value
