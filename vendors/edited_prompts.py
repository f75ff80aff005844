"""Notice a rewind in a conversation that is stored as a list, where an edited prompt takes an old one's place."""

from ..model.facts import Facts
from ..model.session import Ref
from .fields import remember


def place_prompt(standing: dict[str, int], key: str, position: int, session: Ref, facts: Facts) -> bool:
    """Note a prompt, and return whether it is new. A new one undoes the turns that began at its position or later.

    `standing` has the position of each prompt that still stands, by its key, and belongs in the parser's memory.
    """
    if key in standing:
        return False
    for replaced in [old for old, place in standing.items() if place >= position]:
        facts.undo(session, replaced)
        del standing[replaced]
    remember(standing, key, position)
    return True
