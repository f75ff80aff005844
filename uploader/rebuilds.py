"""What may be uploaded while sessions are derived again, when their rows and links are incomplete."""

import os
from dataclasses import replace

from ..archive import Archive
from ..discovery import roots
from ..model.delivery import Destination
from ..model.settings import Settings
from .kcap.streams import Held, Policy, Route, StreamReader


def live_route(
    archive: Archive, destination: Destination, policy: Policy, settings: Settings, session: int
) -> Route | None:
    """The route of a session's new lines, if nothing can stay home. Call it only while an import is catching up.

    No address is guessed then, so the lines are as safe as in a first import. All else waits for the rebuild to end.
    """
    scope = destination.scope
    if scope.has_limits or not scope.allows_vendors(_vendors_in_use(archive, settings)):
        return None
    reader = StreamReader(archive, replace(destination, scope=replace(scope, vendors=None)), policy, catching_up=True)
    route = reader.route(session)
    if reader.view.gate.is_limited or isinstance(route, Held) or not route.stream.has_lines:
        return None
    # What the server was told of the session before the rebuild is the fuller account.
    stream = replace(route.stream, metadata=None) if route.stream.delivery.facts else route.stream
    return Route(route.root, stream) if route.child else Route(stream, None)


def _vendors_in_use(archive: Archive, settings: Settings) -> set[str]:
    """The vendors that the archive knows of, or whose files an import may yet find."""
    found = (root for root in roots.configured(settings) if os.path.lexists(os.path.join(root.path, root.only or "")))
    return {*archive.sources.vendors(), *archive.sessions.vendors(), *(root.plugin.name for root in found)}
