"""What an agent was asked and what it answered, from its own transcript or else from its parent's."""

from typing import NamedTuple

from ...archive import Archive
from ...archive.facts.calls import Call
from ...archive.viewing.listing import is_withheld
from ...importer.message_text import Texts
from ...model.session import Session
from ...vendors.fields import embedded, table
from ..ending import final_answer
from ..evidence import task_of
from ..sanitizer import Sanitizer

_MOST_MENTIONS = 10


class Report(NamedTuple):
    task: str | None = None
    """Only for an agent with no transcript. Any other's stands in its conversation."""
    answer: str | None = None
    from_parent: bool = False

    @property
    def texts(self) -> dict[str, str]:
        """The task and the answer, under their headings."""
        texts = {"Task": self.task, "Its parent was told" if self.from_parent else "Answer": self.answer}
        return {heading: text for heading, text in texts.items() if text}


def report_of(archive: Archive, session: Session, sanitizer: Sanitizer, texts: Texts) -> Report:
    if session.listed:
        answer = final_answer(archive, session)
        return Report(answer=answer and sanitizer.text(texts.of(answer).text))
    call = archive.calls.spawning(session)
    if call is None or is_withheld(archive.listing.get(call.session)):
        return Report()
    task = task_of(sanitizer.message(texts.of(archive.messages.get(call.message))))
    answer = _last_heard(archive, session, call, texts)
    return Report(task, answer and sanitizer.text(answer), from_parent=True)


def _last_heard(archive: Archive, child: Session, call: Call, texts: Texts) -> str | None:
    """The call's result. That may be a mere receipt, so a later notice or agent tool's result naming the child wins."""
    if call.result is None:
        return None
    result = texts.of(archive.messages.get(call.result)).text
    name = _name_in(result) or child.name
    later = [message for message in archive.search.within(call.session, [name]) if message > call.result]
    for stored in map(archive.messages.get, reversed(later[-_MOST_MENTIONS:])):
        message = texts.of(stored)
        asked = archive.calls.answered_by(call.session, message.call, stored.id) if message.role == "tool" else None
        if name in message.text and (message.role == "system" or (asked and asked.kind == "other")):
            return message.text
    return result


def _name_in(result: str) -> str | None:
    """The name by which a parent knows its child, where the call's result holds nothing but that."""
    match list(table(embedded(result)).items()):
        case [(key, str(name))] if key.lower().endswith(("name", "id")):
            return name
        case _:
            return None
