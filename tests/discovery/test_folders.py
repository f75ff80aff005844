"""Folders that cannot be read, that never answer, or that go by several spellings."""

import errno
import os
import shutil
import threading
import unicodedata

import pytest

from kintail.discovery import folders
from transcripts import CodexThread


@pytest.fixture
def worktree(home):
    """A worktree of the repository `hr`."""
    tree = home / "Documents/tree"
    tree.mkdir(parents=True)
    (tree / ".git").write_text(f"gitdir: {home}/hr/.git/worktrees/tree\n")
    return tree


def intercept(patch, rewrite):
    """Pass each path that is looked up through `rewrite`, to stand in for a system that behaves otherwise."""
    for name in ("stat", "lstat"):
        real = getattr(os, name)
        patch.setattr(os, name, lambda path, *, real=real, **options: real(rewrite(path), **options))


def denying(folder):
    def rewrite(path):
        if str(path).startswith(f"{folder}/"):
            raise PermissionError(errno.EPERM, "Operation not permitted")
        return path

    return rewrite


def spelled_freely(home):
    """As on a disk that ignores case and Unicode form. Folders must be made in lower case, and composed."""

    def rewrite(path):
        _, found, rest = str(path).partition(f"{home}/")
        return found + unicodedata.normalize("NFC", rest.lower()) if rest.lower().startswith("work") else path

    return rewrite


@pytest.mark.parametrize("limit", ["include", "exclude"])
def test_unreadable_folder_stays_home_until_it_can_be_read(machine, home, server, worktree, limit):
    (home / "Documents/shop").mkdir()
    private, shop = (CodexThread(home, cwd=str(cwd)).turn() for cwd in (worktree, home / "Documents/shop"))
    machine.connect(server, **{limit: [home / ("Documents" if limit == "include" else "hr")]})
    with pytest.MonkeyPatch.context() as patch:
        intercept(patch, denying(home / "Documents"))
        assert (machine.deliver(), server.seen) == (None, [])
    shutil.rmtree(worktree)
    assert machine.deliver() is None
    assert (server.lines(private), server.lines(shop)) == ([], shop.lines())


def test_status_counts_sessions_with_an_unreadable_folder(machine, home, server):
    (home / "app").mkdir()
    os.mkfifo(home / "app/.git")
    CodexThread(home, cwd=str(home / "app")).turn()
    machine.connect(server, exclude=["/diary"])
    assert (machine.deliver(), server.seen) == (None, [])
    assert "until a folder of theirs can be read: 1" in machine.out("status")


def test_unreadable_folder_is_captured_only_once_it_is_known_not_to_be_excluded(machine, home, worktree):
    (home / "Documents/shop").mkdir()
    _, shop = (CodexThread(home, cwd=str(cwd)).turn() for cwd in (worktree, home / "Documents/shop"))
    machine.configure(f'[capture]\nexclude_folders = ["{home}/hr"]\n')
    with pytest.MonkeyPatch.context() as patch:
        intercept(patch, denying(home / "Documents"))
        assert machine.capture() == {}
    assert machine.capture().keys() == {shop.id}


def test_folder_that_never_answers_is_asked_once_and_holds_up_nothing(machine, home, server, worktree, monkeypatch):
    answered, asked = threading.Event(), []

    def prompt(path):
        if str(path).startswith(f"{home}/Documents/") and not answered.is_set():
            asked.append(path)
            answered.wait()
        return path

    stuck = [CodexThread(home, cwd=str(home / f"Documents/{name}")).turn() for name in ("tree", "a", "b", "c")]
    shop = CodexThread(home, cwd=str(home / "shop")).turn()
    machine.connect(server, exclude=[home / "hr"])
    intercept(monkeypatch, prompt)
    try:
        assert machine.deliver() is None
        assert (len(machine.sessions()), len(asked)) == (5, 1)
    finally:
        answered.set()
    assert [bool(server.lines(thread)) for thread in (*stuck, shop)] == [False, False, False, False, True]


def test_excluded_symlink_still_covers_its_target_once_it_is_gone(machine, home, server):
    (home / "diary").mkdir()
    (home / "link").symlink_to(home / "diary")
    CodexThread(home, cwd=str(home / "diary")).turn()
    machine.run("connect", server.url, "--all", "--exclude", home / "link")
    (home / "link").unlink()
    assert (machine.deliver(), server.seen) == (None, [])


@pytest.mark.parametrize("free", [True, False])
@pytest.mark.parametrize("limit", ["include", "exclude"])
@pytest.mark.parametrize("spelling", ["work/CAFÉ", unicodedata.normalize("NFD", "work/café")])
def test_other_spelling_matches_if_the_file_system_says_so(machine, home, server, monkeypatch, free, limit, spelling):
    (home / "work/café").mkdir(parents=True)
    if not free and (home / spelling).exists():
        pytest.skip("this disk takes any spelling")
    session = CodexThread(home, cwd=str(home / "work/café/app")).turn()
    if free:
        intercept(monkeypatch, spelled_freely(home))
    machine.connect(server, **{limit: [home / spelling]})
    machine.deliver()
    assert bool(server.lines(session)) == (free == (limit == "include"))


def test_folders_that_are_gone_match_as_their_disk_treats_names(home, monkeypatch):
    (home / "work").mkdir()
    pair = str(home / "work/Shop"), str(home / "work/shop/app")
    assert folders.contains(*pair) == (home / "WORK").exists()
    intercept(monkeypatch, spelled_freely(home))
    assert folders.contains(*pair)
