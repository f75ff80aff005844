"""The export buttons: a session or its whole family as a file, always redacted."""

import re
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

from starlette.responses import Response, StreamingResponse

from ...model.settings import Settings
from ...redaction.redactor import Redactor
from ...views.conversation import html, markdown
from ...views.conversation.parts import Conversation
from ...views.sanitizer import Sanitizer
from ...views.usage import family_costs
from .visit import Visit, wrong_address

_FORMATS = {"html": (html.page, "text/html"), "md": (markdown.document, "text/markdown")}


def download(settings: Settings, visit: Visit) -> Response:
    archive, session, form, tree = visit.archive, visit.session(), visit.text("format"), bool(visit.text("family"))
    if form not in _FORMATS:
        raise wrong_address(f"Its “format” must be {' or '.join(_FORMATS)}.")
    render, media_type = _FORMATS[form]
    top = archive.listing.get(session.root) if tree else session
    costs = family_costs(archive, visit.prices, [session.root])
    conversation = Conversation(archive, top, Sanitizer(Redactor(settings.redact)), costs, tree=tree)
    # The archive is lent only for this call, and a slow download must not hold it.
    file = TemporaryFile()  # noqa: SIM115
    file.writelines(piece.encode() for piece in render(conversation))
    name = re.sub(r"[^A-Za-z0-9-]+", "_", session.label)[:64] + "-family" * tree
    headers = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
    return StreamingResponse(_contents(file), media_type=media_type, headers=headers)


def _contents(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while piece := file.read(1 << 18):
            yield piece
