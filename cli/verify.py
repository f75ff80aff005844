"""`kintail verify`."""

from dataclasses import asdict
from itertools import accumulate

import click

from ..importer.verify import Verification, verify
from ..model.errors import KintailError
from . import arguments
from .figures import counted, size
from .terminal import progress, report


@click.command("verify")
@arguments.json_option
def verify_command(json: bool) -> None:
    """Check the archive against its checksums and the files on disk."""
    archive, _ = arguments.start()
    result, total = Verification(), 2 * archive.sources.totals()[1]
    with progress("Verifying") as advance:
        for done in accumulate(verify(archive, result)):
            advance(done, total)
    checked = f"Checked {counted(result.sources, 'archived file')} ({size(result.bytes)})"
    compared = f"compared {result.files_compared:,} with the disk ({result.files_changed:,} changed since)"
    summary = f"{checked}, and {compared}: {counted(len(result.problems), 'problem')}."
    report(asdict(result) | {"ok": not result.problems}, json, *result.problems, summary)
    if result.problems:
        raise KintailError("the archive failed its check")
