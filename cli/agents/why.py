"""`kintail why`."""

from collections.abc import Iterator

import click

from ...views.documents import Document
from ...views.evidence import MEANINGS, ancestry, hop_document
from ...views.text import one_line
from .. import arguments
from ..ids import calling_agent, find_session
from ..opening import open_for_reading
from ..terminal import report

_PROMPT_LENGTH = 300  # Characters on a terminal. The JSON has it all.


@click.command("why")
@click.argument("session_id", metavar="[ID]", type=arguments.SESSION_ID, required=False)
@arguments.json_option
def why_command(session_id: str | None, json: bool) -> None:
    """Say who spawned a session, up to the root, with the evidence.

    With no ID, the session is the agent that runs this command.
    """
    archive, _ = open_for_reading(finds_caller=session_id is None)
    first = calling_agent(archive) if session_id is None else find_session(archive, session_id)
    with archive.reading():
        hops = [hop_document(archive, session) for session in ancestry(archive, first)]
    report(hops, json, *(line for hop in hops for line in _explain(hop)))


def _explain(hop: Document) -> Iterator[str]:
    about = "no transcript in the archive" if hop["missing"] else ": ".join(filter(None, (hop["agent"], hop["title"])))
    yield f"{hop['id']}  {about}".rstrip()
    if hop["parent"]:
        call = " ".join(filter(None, (hop["spawn_tool"], "call", hop["spawn_call"])))
        yield f"  spawned by {hop['parent']}" + f", in {call}" * bool(hop["spawn_call"])
    elif hop["loop_cut"]:
        yield "  its links form a loop, which is cut here"
    elif hop["provenance"] == "top_level":
        yield "  top level" + (f", forked from {hop['forked_from']}" if hop["forked_from"] else "")
    else:
        yield "  unattributed: no record names a parent"
    if prompt := one_line(hop["spawn_prompt"] or ""):
        yield f"  asked: {prompt[:_PROMPT_LENGTH]}" + "…" * (len(prompt) > _PROMPT_LENGTH)
    for link in hop["evidence"]:
        other = "" if link["standing"] == "agrees" else f"{link['standing']}, for {link['parent'] or 'no parent'}: "
        meaning = ": ".join(filter(None, (MEANINGS[link["kind"]], link["basis"])))
        yield f"  - {other}{meaning} (first seen {link['first_seen']})"
        if link["file"]:
            yield _where(link)
    for merge in hop["merges"]:
        yield from (f"  - it is the same agent as {merge['alias']}", _where(merge))


def _where(place: Document) -> str:
    within = f":{place['line']}" if place["line"] else f", table {place['table']}, row {place['row']}"
    return f"    {place['file']}{within}"
