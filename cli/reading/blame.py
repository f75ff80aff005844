"""`kintail blame`."""

import re
from collections import Counter
from collections.abc import Iterator

import click
from rich.text import Text

from ...archive import Archive
from ...views.changes.blame import BlamedLine, blame
from ...views.changes.checkout import read_file
from ...views.figures import counted
from ...views.text import inert, one_line, shortened
from .. import arguments
from ..opening import open_for_reading
from ..rows import short_id
from ..terminal import print_json, print_styled

_RANGE = re.compile(r"(\d{1,9})?(?:(,)(\+)?(\d{1,9})?)?")
_WIDEST_ROLE = 12


@click.command("blame")
@click.argument("path", metavar="FILE", type=click.Path())
@click.option("-L", "lines", metavar="A,B", help="Only lines A to B. A,+N means N lines, and A alone means one.")
@arguments.json_option
def blame_command(path: str, lines: str | None, json: bool) -> None:
    """Say which agent wrote each line of a file."""
    archive, _ = open_for_reading()
    file = read_file(path)
    wanted = _line_range(lines, len(file.lines))
    with archive.reading():
        blamed = blame(archive, file)[wanted]
        if json:
            print_json([line.document() for line in blamed])
        else:
            print_styled(_rows(archive, blamed))


def _line_range(given: str | None, length: int) -> slice:
    if given is None:
        return slice(None)
    if not (given and (parts := _RANGE.fullmatch(given.replace(" ", "")))):
        raise click.BadParameter("give two line numbers, as in 10,20", param_hint="-L")
    start, comma, plus, end = parts.groups()
    first = int(start or 1)
    if plus:
        last = first + int(end or 0) - 1
    elif comma:
        last = int(end or length)
    else:
        last = first
    if not 1 <= first <= min(last, length):
        raise click.BadParameter(f"give a range within the file's {counted(length, 'line')}", param_hint="-L")
    return slice(first - 1, last)


def _rows(archive: Archive, blamed: list[BlamedLine]) -> Iterator[Text]:
    sessions = {line.session.id: line.session for line in blamed if line.session}
    names = {
        s.id: f"{short_id(archive, s)} {shortened(one_line(s.agent or s.vendor), _WIDEST_ROLE)}"
        for s in sessions.values()
    }
    width, digits = max(map(len, names.values()), default=0), len(str(blamed[-1].number)) if blamed else 0
    for line in blamed:
        author = names[line.session.id] if line.session else ""
        yield Text.assemble((f"{author:{width}} ", "blue"), (f"{line.number:{digits}}) ", "dim"), inert(line.text))
    yield Text()
    calls = Counter((call.session, f"{call.tool} {call.call}") for line in blamed if (call := line.call))
    for session in sessions.values():
        yield Text.assemble((names[session.id], "blue"), f"  {one_line(session.heading or '')}")
        for (author, call), count in calls.items():
            if author == session.id:
                yield Text(f"  {counted(count, 'line')} by {one_line(call)}", "dim")
    hint = "`kintail why ID` leads from an agent up to the request that started it."
    yield Text(hint if sessions else "No archived agent is known to have written these lines.", "dim")
