"""Make a task's opening again from the redacted task, since the stored one was cut before any redaction."""

from collections.abc import Callable
from itertools import islice

from ..archive import Archive
from ..vendors.fields import opening
from .message_text import Texts

_PROMPTS_TRIED = 20


def remade(archive: Archive, session: int, stored_opening: str, redact: Callable[[str], str]) -> str | None:
    """The opening of the session's redacted task. The caller must still redact the result.

    None if the stored opening was cut and its task is not found, since it may end in half of a secret.
    """
    texts, stem = Texts(archive), stored_opening.removesuffix("…")
    tasks = (texts.of(stored).text for stored in archive.messages.of_session(session) if stored.role == "user")
    for task in islice(tasks, _PROMPTS_TRIED):
        if stem and stem in (words := " ".join(task.split())):
            if (redacted := redact(task)) == task:
                return stored_opening
            return opening(" ".join(redacted.split()).removeprefix(words[: words.index(stem)]))
    return stored_opening if stem == stored_opening else None
