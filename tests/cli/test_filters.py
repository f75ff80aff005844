import shutil

import pytest

from kintail.model.project import projects_of
from transcripts import ClaudeSession, CodexThread


def listed(machine, *words):
    return {session["id"] for session in machine.json("list", *words)}


def project_rows(machine):
    return {row["project"]: row["input_tokens"] for row in machine.json("usage", "--by", "project")["rows"]}


@pytest.mark.both_engines
def test_repeated_filter_means_any_of_its_values(machine, home):
    shop, blog = ClaudeSession(home, cwd="/work/shop").turn(), CodexThread(home, cwd="/work/blog").turn()
    other = CodexThread(home, cwd="/work/other").turn()
    children = [CodexThread(home, parent, cwd="/work/other").turn() for parent in (blog, other)]
    machine.capture()
    assert listed(machine, "--project", "shop", "--project", "/work/blog") == {shop.id, blog.id}
    assert listed(machine, "--vendor", "claude", "--vendor", "codex", "--roots") == {shop.id, blog.id, other.id}
    assert listed(machine, "--parent", blog.id, "--parent", other.id) == {child.id for child in children}
    assert len(listed(machine, "--state", "completed", "--state", "failed", "--until", "2999-01-01")) == 5
    assert listed(machine, "--until", "2001-01-01", "--until", "2002-01-01") == set()


def test_span_that_ends_before_it_begins_is_wrong_usage(machine):
    done = machine.run("list", "--since", "today", "--until", "yesterday", status=2)
    assert b"--until" in done.stderr


@pytest.mark.both_engines
def test_worktree_belongs_to_its_repository_even_once_it_is_gone(machine, home, tmp_path):
    repository, worktree = tmp_path.resolve() / "shop", tmp_path.resolve() / "fix"
    (repository / ".git/worktrees/fix").mkdir(parents=True)
    worktree.mkdir()
    (worktree / ".git").write_text(f"gitdir: {repository}/.git/worktrees/fix\n")
    folders = (repository, worktree, repository / ".claude/worktrees/gone", repository / "api")
    sessions = [ClaudeSession(home, cwd=str(folder)).turn() for folder in folders]
    machine.capture()
    shutil.rmtree(worktree)
    rows = project_rows(machine)
    assert set(rows) == {str(repository), str(repository / "api")}
    assert listed(machine, "--project", str(repository)) == {session.id for session in sessions}
    assert listed(machine, "--project", str(worktree)) == {sessions[1].id}
    alone = machine.json("usage", "--project", str(repository), "--no-subfolders")
    assert alone["total"]["input_tokens"] == rows[str(repository)]


def test_windows_folder_is_found_however_it_is_spelt(machine, home):
    sessions = {ClaudeSession(home, cwd=cwd).turn().id for cwd in ("C:\\dev\\Shop", "c:/dev/shop/")}
    ClaudeSession(home, cwd="C:\\dev\\shopping").turn()
    machine.capture()
    for wanted in ("shop", "C:\\dev\\shop", "c:/DEV/shop", "dev\\shop"):
        assert listed(machine, "--project", wanted) == sessions
    assert len(project_rows(machine)) == 2


@pytest.mark.parametrize(
    ("folder", "project"),
    [
        ("/home/dev/shop/.worktrees/fix/api", "/home/dev/shop/api"),
        ("/home/dev/shop/.tool/worktrees/a/.tool/worktrees/b", "/home/dev/shop"),
        ("D:\\shop\\.tool\\worktrees\\a", "D:\\shop"),
        ("/home/dev/.tool/worktrees/1a2b/shop", "/home/dev/shop"),
        ("/Users/dev/.tool/worktrees/shop/1a2b", "/home/dev/shop"),
        ("/home/dev/.tool/worktrees/1a2b/blog", None),  # Two projects have that name.
        ("/home/dev/.tool/worktrees/1a2b/unseen", None),
        ("/home/dev/worktrees/shop", None),
    ],
)
def test_worktree_that_was_never_seen_is_known_by_its_path(folder, project):
    assert projects_of([folder, "/home/dev/shop", "/home/dev/blog", "/srv/blog"])[folder] == (project or folder)
