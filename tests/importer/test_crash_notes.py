"""A file of notes is used again only while the next process would find it."""

import shutil

import psutil

from kintail.importer.crashes.notes import noting
from kintail.model import places


def noted():
    """How many notes a process that died now would leave."""
    return sum(len(file.read_text().split()) for file in places.data_folder().glob("*.underway"))


def test_notes_are_kept_after_the_data_folder_was_deleted(machine):
    for _ in range(2):
        with noting() as note:
            note("work")
            assert noted() == 1
        assert noted() == 0
        shutil.rmtree(places.data_folder())


def test_no_file_stays_open_for_an_earlier_data_folder(tmp_path, monkeypatch):
    counts = []
    for name in "abc":
        monkeypatch.setattr(places, "data_folder", lambda folder=tmp_path / name: folder)
        with noting() as note:
            note("work")
        counts.append(psutil.Process().num_fds())
    assert counts[-1] <= counts[0]
