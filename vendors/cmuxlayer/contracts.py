"""The line that cmuxlayer adds to a worker's first prompt."""

import re

_TAIL = 16 << 10  # Characters. In the older wording, the whole contract follows the id.
# It must end the prompt, or in the older wording open a line, so that a prompt which only quotes it is no worker's.
_CONTRACT = re.compile(
    r"(?<!\S)cmuxlayer contract for (\S{1,256}): Read and follow (?:\S+|[^\n]+\.md)\Z"
    r"|^cmuxlayer mailbox contract for (\S{1,256}):(?!\S)",
    re.MULTILINE,
)


def worker_in(prompt: str) -> str | None:
    """The agent id in a prompt's last contract. A lead may pass its own prompt on, with its contract."""
    found = _CONTRACT.findall(prompt[-_TAIL:].rstrip())
    return "".join(found[-1]) if found else None
