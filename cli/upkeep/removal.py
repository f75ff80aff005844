"""What `forget` and `prune` share: describing a plan, and scrubbing afterwards."""

from ...archive import Archive
from ...importer.maintenance import forget as erasing
from ...importer.maintenance.forget import Plan
from ...model.errors import ArchiveError, KintailError
from ...views.documents import Document
from ...views.figures import counted, size
from ..asking import capped


def scrub(archive: Archive, *, compact: bool) -> None:
    try:
        erasing.scrub(archive, compact=compact)
    except ArchiveError as error:
        raise KintailError(
            f"the sessions are removed, but their bytes are still in the archive's files: {error}; "
            "then run the same command again"
        ) from error


def plan_document(plan: Plan) -> Document:
    return {
        "sessions": [session.label for session in plan.sessions.values() if session.listed],
        "files": len(plan.sources),
        "bytes": sum(source.size for source, _ in plan.sources),
    }


def plan_lines(plan: Plan, verb: str) -> list[str]:
    listed, totals = [session for session in plan.sessions.values() if session.listed], plan_document(plan)
    return [
        f"{verb} {counted(len(listed), 'session')}, in {counted(totals['files'], 'file')} of {size(totals['bytes'])}.",
        *capped(f"  {s.label} ({s.vendor})  {s.heading or ''}".rstrip() for s in listed),
    ]
