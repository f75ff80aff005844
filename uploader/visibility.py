"""Which visibility a root stream has on a server: the user's `share` or `unshare`, or else the connection's."""

from ..archive import Archive
from ..archive.uploading.sharing import Choice
from ..model.delivery import Destination


def visibility_of(archive: Archive, destination: Destination, root: int) -> tuple[str, int | None]:
    """The stream's visibility and, if the user chose it for this family, when."""
    if (choices := archive.sharing.choices(destination.url)) and (choice := _choice_for(archive, choices, root)):
        return choice.visibility, choice.at
    if destination.visibility != "private" and archive.deliveries.stays_private(destination.id, root):
        return "private", None
    return destination.visibility, None


def is_shared(archive: Archive, destination: Destination, session: int) -> bool:
    """Whether others may read the session once it is on the server. It follows the root that it was uploaded under."""
    delivery = archive.deliveries.get(destination.id, session)
    return visibility_of(archive, destination, delivery.root if delivery else session)[0] != "private"


def owed_choices(
    archive: Archive, destination: Destination, *, or_unreceipted: bool = False
) -> list[tuple[int, Choice]]:
    """The root streams whose choice the server has not acknowledged. Unshares come first."""
    if not (choices := archive.sharing.choices(destination.url)):
        return []
    owed = [
        (root, choice)
        for root, acknowledged, receipted in archive.sharing.sent_roots(destination.id, choices)
        if (choice := _choice_for(archive, choices, root))
        and (choice.at != acknowledged or (or_unreceipted and not receipted))
    ]
    return sorted(owed, key=lambda pair: pair[1].visibility != "private")


def _choice_for(archive: Archive, choices: dict[int, Choice], root: int) -> Choice | None:
    """The session's own choice, or else that of the nearest session above it.

    An unshare also reaches forks, which hold a copy of the history. A share follows only recorded links.
    """
    level, seen = {root: True}, {root}  # Each session, and whether a share would reach the root from it.
    while level:
        found = [choices[s] for s, shares in level.items() if s in choices and (shares or not choices[s].shared_with)]
        if found:
            return min(found, key=lambda choice: choice.visibility != "private")
        above: dict[int | None, bool] = {}
        for number, shares in level.items():
            session = archive.sessions.get(number)
            above |= dict.fromkeys([*archive.streams.origins(number), *archive.sessions.merged_into(number)], False)
            above |= {session.merged_into: shares, session.parent: shares and session.provenance == "recorded"}
        level = {number: shares for number, shares in above.items() if number and number not in seen}
        seen |= level.keys()
    return None
