"""`workspace.yaml`, which holds a session's title."""

from ..fields import opening, table, text
from ..plugin import Record
from ..records import decode


def parse(content: bytes) -> Record:
    import yaml

    # With this loader every value is text, so a title such as "no" or "1.10" stays as it is.
    workspace = table(yaml.load(decode(content), yaml.BaseLoader))
    if "id" not in workspace:
        raise ValueError("not a workspace")
    return workspace


def title_in(workspace: Record) -> str | None:
    """Unless the user has set it, the name is the first prompt, which can be long."""
    return opening(text(workspace.get("name")))
