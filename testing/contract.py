"""The contract that every plugin must keep, as one function for its tests to call."""

import os
import random
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ..archive import Archive
from ..discovery import roots
from ..discovery.files import Found, walk
from ..importer.importer import Importer
from ..importer.maintenance import forget
from ..importer.message_text import Texts
from ..model.filter import Filter
from ..model.settings import Settings
from ..views.documents import message_document, session_document

_PIECES = 5

Picture = dict[str, tuple[dict[str, Any], list[dict[str, Any]]]]
"""Each session by its id, with its messages."""


def check_contract(sample_home: Path) -> None:
    """Raise `AssertionError` unless the installed plugins read this home folder soundly. It is only ever copied.

    They must find sessions, and give the same ones however the bytes are split, in whatever order the files arrive, and
    after a rebuild without the files. They must change no file, and `forget` must leave none of a conversation.
    """
    files = sorted(path.relative_to(sample_home) for path in sample_home.rglob("*") if path.is_file())
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, clear=True):
        machine = _Machine(sample_home, Path(scratch).resolve())
        expected = machine.start_with([files])
        assert expected, "no session was found"
        _check_files_untouched(machine, files)
        appended = {Path(found.path).relative_to(machine.home) for found in machine.found() if _is_appended(found)}

        machine.remove_files()
        _expect_same(machine.rebuild(), expected, "after a rebuild")
        machine.forget_all()
        machine.copy(files)
        assert machine.capture() == {}, "a forgotten session was captured again"

        shuffled = random.Random(0).sample(files, len(files))
        for order in dict.fromkeys(map(tuple, (files, files[::-1], shuffled, shuffled[::-1]))):
            _expect_same(machine.start_with([file] for file in order), expected, "when the files arrive one by one")

        machine.start_with([[file for file in files if file not in appended]])
        _expect_same(machine.grow(sorted(appended)), expected, "when the files arrive in pieces")


class _Machine:
    """A scratch home folder and its archive."""

    def __init__(self, sample: Path, scratch: Path) -> None:
        self.sample = sample
        self.home = scratch / "home"
        os.environ["HOME"] = str(self.home)

    def start_with(self, groups: Iterable[Iterable[Path]]) -> Picture:
        """Begin afresh, and capture after each group of files."""
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        for group in groups:
            self.copy(group)
            self._import()
        return self._picture()

    def copy(self, files: Iterable[Path]) -> None:
        for file in files:
            (self.home / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.sample / file, self.home / file)

    def grow(self, files: list[Path]) -> Picture:
        """Write the files side by side, cut at any byte, and capture after each round."""
        chance = random.Random(0)
        contents = {file: (self.sample / file).read_bytes() for file in files}
        cuts = {
            file: [0, *sorted(chance.randint(0, len(content)) for _ in range(_PIECES - 1)), len(content)]
            for file, content in contents.items()
        }
        for piece in range(_PIECES):
            for file, content in contents.items():
                (self.home / file).parent.mkdir(parents=True, exist_ok=True)
                with (self.home / file).open("ab") as stream:
                    stream.write(content[cuts[file][piece] : cuts[file][piece + 1]])
            self._import()
        return self._picture()

    def found(self) -> Iterator[Found]:
        return (found for root in roots.configured(Settings()) for found in walk(root) if isinstance(found, Found))

    def remove_files(self) -> None:
        for found in list(self.found()):
            Path(found.path).unlink(missing_ok=True)

    def capture(self) -> Picture:
        self._import()
        return self._picture()

    def rebuild(self) -> Picture:
        with Archive(durable=False) as archive, archive.writing():
            for vendor, adopted in archive.plugins.adopted().items():
                archive.plugins.save(vendor, adopted._replace(version=adopted.version - 1))
        return self.capture()

    def forget_all(self) -> None:
        with Archive(durable=False) as archive:
            # A session in which nobody spoke is not listed, and so cannot be chosen.
            held = {archive.sources.get(source).session for source in archive.sources.ids()}
            spoken = {session for session in held if session and archive.sessions.get(session).declared}
            with archive.writing():
                forget.erase(archive, forget.plan(archive, archive.listing.families(Filter()), inferred=True))
            assert not archive.messages.last_id(), "`forget` left messages behind"
            # Journals and sidecars may be shared, and a transcript with no verdict is nobody's.
            sources = map(archive.sources.get, archive.sources.ids())
            left = [source.path for source in sources if source.session in spoken or source.kind == "attachment"]
            assert not left, f"`forget` left {left} in the archive; see `belongs_to`"

    def _import(self) -> None:
        with Archive(durable=False) as archive, closing(Importer(archive, _raise)) as importer:
            importer.sweep(roots.configured(Settings()))
            importer.finish()

    def _picture(self) -> Picture:
        with Archive(durable=False) as archive, archive.reading():
            sessions = archive.listing.matching(Filter())
            return {s.label: (session_document(archive, s), list(_conversation(archive, s.id))) for s in sessions}


def _conversation(archive: Archive, session: int) -> Iterator[dict[str, Any]]:
    """Harness text is left out: where two files of a session both hold it, it stands in the one that came first."""
    texts = Texts(archive)
    for stored in archive.messages.of_session(session):
        message = texts.of(stored)
        is_same = message.key and message.kind == stored.kind
        assert is_same, "`messages` gives other messages than the parser reported"
        if stored.role != "system":
            yield message_document(stored, message)


def _check_files_untouched(machine: _Machine, files: list[Path]) -> None:
    for file in files:
        # Any reader of a database may have to bring its shared index up to date.
        same = (machine.home / file).read_bytes() == (machine.sample / file).read_bytes()
        assert same or file.name.endswith("-shm"), f"{file} was changed"


def _expect_same(got: Picture, expected: Picture, when: str) -> None:
    assert got.keys() == expected.keys(), f"{when}, these sessions come or go: {sorted(got.keys() ^ expected.keys())}"
    for name, (session, messages) in expected.items():
        changed = {key: (value, got[name][0][key]) for key, value in session.items() if value != got[name][0][key]}
        assert not changed, f"{when}, {name} differs: {changed}"
        for index, pair in enumerate(zip([*messages, None], [*got[name][1], None], strict=False)):
            assert pair[0] == pair[1], f"{when}, message {index} of {name} differs: {pair}"


def _is_appended(found: Found) -> bool:
    claimed = found.claimed
    return claimed.form == "bytes" and claimed.kind in ("transcript", "journal") and not claimed.compressed


def _raise(path: str, error: Exception) -> None:
    raise error
