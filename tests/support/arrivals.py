"""Capture the same files in other ways, all of which must give the same sessions."""

import itertools
import shutil
from pathlib import Path

from kintail.archive import Archive
from kintail.model import places
from kintail.vendors import PLUGINS


def everything(machine):
    """Capture, and return each session with its messages."""
    return {name: (session, machine.messages(name)) for name, session in machine.capture().items()}


def in_every_order(machine, *paths):
    """The sessions after each order of arrival, each in a new home. A list of paths arrives together."""
    home = machine.home
    for order in itertools.permutations(path if isinstance(path, list) else [path] for path in paths):
        elsewhere = machine.renew()
        for group in order:
            for path in group:
                copy = elsewhere / path.relative_to(home)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy)
            sessions = machine.capture()
        yield sessions


def afresh(machine):
    """The sessions when all that is there now is captured at once."""
    with Archive() as archive:
        ours = archive.database.path
    shutil.rmtree(Path(ours).parent)
    return machine.capture()


def rebuilt(machine, monkeypatch, vendor):
    """The sessions after the vendors' files are deleted and the plugin's version rises."""
    _delete_all_but(machine.home, {places.archive_file().parent, places.settings_file().parent})
    monkeypatch.setattr(PLUGINS[vendor], "version", PLUGINS[vendor].version + 1)
    return machine.capture()


def _delete_all_but(folder, kept):
    for path in set(folder.iterdir()) - kept:
        if any(path in other.parents for other in kept):
            _delete_all_but(path, kept)
        elif path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
