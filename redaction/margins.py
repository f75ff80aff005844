"""What tools print before each line of a file: line numbers, file names, diff marks, authors and quotation marks."""

import re

_PATH = r"""[^\s:"'=]"""
_EXTENSION = r"\.[A-Za-z]\w{0,11}"

_MARGINS = (
    # git blame and git annotate.
    r""" ?\^?[0-9a-f]{7,40}[ \t][^\n"]{0,160}?[0-9]\) ?""",
    # A log's time, and the service in Docker Compose's.
    r" ?\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.,]{8,18}Z?\]? ",
    r" ?[\w.-]{1,60}[-_][0-9]+ {1,40}\| ?",
    # Line numbers: cat -n, nl, bat, grep -n, and agents' tools for reading.
    r" {0,12}L?[0-9]{1,9}(?:[#:]\w{2,4}\||\t|→|(?: [ +~_-] | )?│ ?| ?\| ?|[.)] |[:-]| |$)",
    # grep and rg, with a line number and without. File names may hold dashes, so an extension is the surest end.
    rf" ?{_PATH}{{0,200}}?{_EXTENSION}(?::[0-9]+:|-[0-9]+-)",
    rf" ?{_PATH}{{1,200}}?(?::[0-9]+:|-[0-9]+-)",
    rf"""{_PATH}[^\n:"'=]{{0,200}}?{_EXTENSION}(?::[0-9]+:|-[0-9]+-)""",
    rf" ?{_PATH}{{0,200}}?{_EXTENSION}[:-]",
    rf"(?=[^\s/]{{0,100}}/){_PATH}{{1,200}}?(?::|-(?=\s))",
    r"(?:[A-Z][a-z]+file|config|credentials|netrc)[:-](?! \S|$)",
    r"[A-Za-z][\w-]{0,60}[:-](?=  )",
    # Markdown's quotation, and the marks of a plain diff.
    r" ?[<>] ?",
)
_DIFF_MARK = r" ?[+!-]"
_WRAPPED = r"\n {3,12}│ "  # bat folds a long line, and gives its later parts no number.

MARGIN = re.compile(f"(?m)^(?:({_DIFF_MARK})|{'|'.join(_MARGINS)})|{_WRAPPED}".encode())


def replacement(margin: re.Match[bytes]) -> bytes:
    """Spaces for a diff's mark, so that its line stays level with the unchanged ones. Nothing for any other margin."""
    return b" " * len(margin[1] or b"")
