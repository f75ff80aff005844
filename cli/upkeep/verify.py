"""`kintail verify`."""

from dataclasses import asdict
from itertools import accumulate

import click

from ...discovery import roots
from ...importer.maintenance import last_check
from ...importer.maintenance.repair import Repair, repair
from ...importer.maintenance.verify import Verification, verify
from ...model.errors import ArchiveError, KintailError, NewerArchiveError, UnusableArchiveError
from ...views.figures import counted, size
from .. import arguments
from ..capture.troubles import noting_damage
from ..opening import open_archive
from ..terminal import note, progress, report

_FIGURES = ("sources", "bytes", "files_compared", "files_changed", "problems")


@click.command("verify")
@click.option("--repair", "repairing", is_flag=True, help="First mend what can be mended, and derive all again.")
@arguments.json_option
def verify_command(repairing: bool, json: bool) -> None:
    """Check the archive against its checksums and the files on disk."""
    result, repaired, conclusive = Verification(), None, True
    with noting_damage(result.faults.append):
        try:
            archive, settings = open_archive(only_reads=not repairing)
            if repairing:
                with progress("Repairing") as advance:
                    repaired = repair(archive, roots.configured(settings), advance)
            with progress("Verifying") as advance:
                total = 2 * archive.sources.totals()[1]
                for done in accumulate(verify(archive, result)):
                    advance(done, total)
        except (ArchiveError, OSError) as error:  # A full disk or a lost connection says nothing about damage.
            conclusive = isinstance(error, UnusableArchiveError) and not isinstance(error, NewerArchiveError)
            raise
    if conclusive:
        _remember(result)
    checked = f"Checked {counted(result.sources, 'archived file')} ({size(result.bytes)})"
    compared = f"compared {result.files_compared:,} with the disk ({result.files_changed:,} changed since)"
    summary = f"{checked}, and {compared}: {counted(len(result.problems), 'problem')}."
    document = {name: getattr(result, name) for name in _FIGURES} | {"ok": not result.problems}
    document |= {"repair": asdict(repaired) if repaired else None}
    advice = _advice(result, repaired, repairing) if conclusive else []
    report(document, json, *_repair_lines(repaired), *result.problems, *advice, summary)
    if result.problems:
        raise KintailError("the archive failed its check")


def _remember(result: Verification) -> None:
    try:
        last_check.remember(database_damaged=bool(result.faults), sources=result.damaged)
    except OSError as error:
        note(f"`kintail status` will not know of this check ({error.strerror})")


def _repair_lines(repaired: Repair | None) -> list[str]:
    if repaired is None:
        return []
    return [*(f"Mended {path}" for path in repaired.mended), "Derived the sessions and the search index again."]


def _advice(result: Verification, repaired: Repair | None, repairing: bool) -> list[str]:
    if not repairing:
        return ["Run `kintail verify --repair`."] if result.faults or result.damaged else []
    lines: list[str] = []
    if result.damaged:
        lines.append(
            "Those bytes are beyond repair, as no intact file holds them. Put a copy of the file back and repair "
            "again, restore a backup, or `kintail forget` the session."
        )
    if repaired and repaired.damaged_copy:
        lines.append(f"The database as it was is in {repaired.damaged_copy}; delete it when you no longer need it.")
    return lines
