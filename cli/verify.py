"""`kintail verify`."""

from dataclasses import asdict
from itertools import accumulate

import click

from ..importer.maintenance.verify import Verification, verify
from ..model.errors import KintailError
from ..views.figures import counted, size
from . import arguments
from .terminal import progress, report
from .troubles import noting_damage


@click.command("verify")
@arguments.json_option
def verify_command(json: bool) -> None:
    """Check the archive against its checksums and the files on disk."""
    result = Verification()
    with noting_damage(result.problems.append), progress("Verifying") as advance:
        archive, _ = arguments.start()
        total = 2 * archive.sources.totals()[1]
        for done in accumulate(verify(archive, result)):
            advance(done, total)
    checked = f"Checked {counted(result.sources, 'archived file')} ({size(result.bytes)})"
    compared = f"compared {result.files_compared:,} with the disk ({result.files_changed:,} changed since)"
    summary = f"{checked}, and {compared}: {counted(len(result.problems), 'problem')}."
    report(asdict(result) | {"ok": not result.problems}, json, *result.problems, summary)
    if result.problems:
        raise KintailError("the archive failed its check")
