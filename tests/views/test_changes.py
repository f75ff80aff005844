import os
import subprocess

import pytest

from kintail.archive import Archive
from kintail.discovery.shell_effects import commits_in, effects_of
from kintail.model.filter import Filter
from kintail.views.changes.blame import blame_documents
from kintail.views.changes.checkout import read_file
from kintail.views.changes.files import changed_by, changes_document
from transcripts import ClaudeSession

CART = "def total_of(cart):\n    prices = [item.price for item in cart]\n    return sum(prices) + SHIPPING\n"


def agent(home, cwd="/work/shop", parent=None, **options):
    return ClaudeSession(home, parent, cwd=str(cwd), **options).ask()


def call(session, tool, output="ok", failed=False, **arguments):
    name = session.use(tool, **arguments)
    session.ask([{"type": "tool_result", "tool_use_id": name, "content": output, "is_error": failed}])
    return name


def write(session, path, content):
    return call(session, "Write", file_path=path, content=content)


def edit(session, path, old, new, **options):
    return call(session, "Edit", file_path=path, old_string=old, new_string=new, **options)


def changes(machine, session, **options):
    machine.capture()
    with Archive() as archive:
        found = changed_by(archive, archive.listing.starting_with(session.id)[0], tree=options.get("tree", False))
        return changes_document(found, patch=True)


def counts(document):
    return {file["path"]: (file["status"], file["added"], file["removed"]) for file in document["files"]}


@pytest.fixture
def clone(home):
    (home / "clone").mkdir()
    git(home / "clone", "init", "--quiet")
    return home / "clone"


def git(folder, *words, **variables):
    identity = ("-c", "user.name=dev", "-c", "user.email=dev@example.com")
    subprocess.run(["git", *identity, *words], cwd=folder, env=os.environ | variables, check=True, capture_output=True)


def authors(machine, path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content)
    machine.capture()
    with Archive() as archive:
        return [line["session"] for line in blame_documents(archive, read_file(str(path)))]


@pytest.mark.both_engines
def test_only_what_really_happened_is_a_change(machine, home):
    session = agent(home)
    write(session, "cart.py", CART)
    write(session, "cart.py", CART.replace("SHIPPING", "postage"))
    edit(session, "tax.py", "RATE = 19\nROUND = 2", "RATE = 20\nROUND = 2")
    edit(session, "failed.py", "a", "b", failed=True)
    call(session, "Read", "     1\tone\n     2\ttwo\n", file_path="notes.md")
    write(session, "notes.md", "one\n2\n3\n")
    call(session, "Bash", "Exit code 1", True, command="cd tests && cat > t.py <<'EOF'\nassert 0\nEOF\npytest")
    call(session, "Bash", "Permission to use Bash has been denied.", True, command="echo x > refused.txt; ls")
    session.use("Write", file_path="open.py", content="x")
    assert counts(changes(machine, session)) == {
        "/work/shop/cart.py": ("written", 4, 1),
        "/work/shop/notes.md": ("written", 2, 1),
        "/work/shop/tax.py": ("edited", 1, 1),
        "/work/shop/tests/t.py": ("written", 1, 0),
    }
    with Archive() as archive:
        for path, found in (("/work/shop/tests", 1), ("shop/tax.py", 1), ("x.py", 0), ("/work/shop/failed.py", 0)):
            assert len(archive.listing.matching(Filter(files=(path,)))) == found


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("cat <<EOF >> a.txt\nhello $NAME\nEOF", ["a.txt"]),
        ("(cd sub && echo one > a) && printf 'two\\n' | tee -a b >/dev/null", ["sub/a", "b"]),
        ("git mv a.py lib/ && rm b.py && sed -i.bak 's/x/y/' c.py", ["lib/a.py", "b.py", "c.py"]),
        ("make > build.log 2>&1; rm -rf build; rm *.pyc; sed -n 1p a; echo hi >&2", []),
        ("grep -q x a || echo x >> a; if true; then rm b; fi", []),
        ("ssh host 'cat > a' <<EOF\nx\nEOF\necho 'cat > b <<EOF'; cd $ELSEWHERE; echo x > c", []),
    ],
)
def test_shell_commands_change_only_the_files_that_they_spell_out(command, paths):
    assert [made.edit.path for made in effects_of(command).edits] == paths


def test_commits_need_a_command_that_commits():
    assert effects_of("git log --grep commit; echo git commit").commit_subject is None
    assert effects_of("git -C x commit -qam \"$(cat <<'EOF'\nFix tax\n\nWhy.\nEOF\n)\"").commit_subject == "Fix tax"
    assert commits_in('{"output":"[main (root-commit) 1a2b3c4] Start\\n 1 file"}', "", False) == [
        ("1a2b3c4", "main", "Start")
    ]
    assert commits_in("9f9f9f9 (HEAD -> main) Fix tax\n1a2b3c4 Start", "Fix tax", False) == [
        ("9f9f9f9", None, "Fix tax")
    ]
    assert commits_in("1a2b3c4 Start", "Fix tax", False) == []


def test_commands_show_a_familys_changes_and_find_who_made_a_commit(machine, home, clone):
    lead = agent(home)
    worker = agent(home, parent=lead)
    write(worker, "cart.py", CART + "# \x1b[2J\n")
    call(worker, "Bash", "[main 1a2b3c4] Add the cart\n", command="git commit -am 'Add the cart'")
    call(lead, "Bash", "[main 1a2b3c4] Add the cart\n", command="cat worker.log")
    assert changes(machine, lead) == {"branch": None, "files": [], "commits": []}
    shown = machine.out("changes", lead.id, "--tree", "--patch")
    assert all(part in shown for part in ("+4     -0  cart.py", "commit 1a2b3c4 (main) Add the cart", "+# \\x1b[2J"))
    assert [s["id"] for s in machine.json("list", "--commit", "1A2B3C4D5E6F")] == [worker.id]
    assert [s["id"] for s in machine.json("list", "--file", "cart.py")] == [worker.id]
    (clone / "cart.py").write_text(f"import os\n{CART}")
    assert [line["session"] for line in machine.json("blame", clone / "cart.py", "-L", "1,+2")] == [None, worker.id]
    assert "3 lines by Write" in machine.out("blame", clone / "cart.py")
    assert b"within the file's 4 lines" in machine.run("blame", clone / "cart.py", "-L", "9,12", status=2).stderr
    assert "is not a file" in machine.error("blame", clone)


@pytest.mark.both_engines
def test_blame_gives_each_line_its_last_writer_and_context_none(machine, home, clone):
    first, second = agent(home, age=9000), agent(home, "/work/shop/.claude/worktrees/gone", age=5000)
    write(first, "src/cart.py", CART)
    edit(
        second,
        "src/cart.py",
        "item.price for item in cart]\n    return",
        "item.net_price for item in cart]\n    return",
    )
    edit(second, "src/cart.py", "SHIPPING", "typed_by_a_person()", failed=True)
    now = CART.replace("item.price", "item.net_price").replace("    ", "\t") + "}\ntyped_by_a_person()\n"
    assert authors(machine, clone / "src/cart.py", now) == [first.id, second.id, first.id, None, None]


def test_blame_does_not_give_a_whole_file_to_whoever_wrote_it_again(machine, home, clone):
    committed, read = "MAXIMUM_ITEMS = 99\n", "MINIMUM_ITEMS = 1\n"
    (clone / "cart.py").write_text(committed)
    git(clone, "add", ".")
    git(clone, "commit", "-m", "Start", GIT_COMMITTER_DATE="2020-01-01T00:00:00Z")
    first, second = agent(home, clone, age=9000), agent(home, clone, age=5000)
    edit(first, "cart.py", "", CART)
    call(second, "Bash", read, command="head -1 cart.py")
    write(second, "cart.py", whole := f"{committed}{read}{CART}SHIPPING = 495\n")
    assert authors(machine, clone / "cart.py", whole) == [None, None, first.id, first.id, first.id, second.id]


def test_blame_ignores_namesakes_in_other_projects_and_folders(machine, home, clone):
    own = "".join(f"other_project_step({number})\n" for number in range(9))
    write(agent(home, "/work/other"), "main.py", f"import argparse\nparser = argparse.ArgumentParser()\n{own}")
    edit(agent(home, "/work/third"), "main.py", "", "import argparse")
    write(agent(home, "/work/shop"), "tools/main.py", CART)
    assert authors(machine, clone / "tools/main.py", CART).count(None) == 0
    content = f"import argparse\nparser = argparse.ArgumentParser()\n{CART}"
    assert authors(machine, clone / "main.py", content) == [None] * 5


def test_blame_follows_renames_and_tells_repeated_lines_apart(machine, home, clone):
    first, second = agent(home, clone, age=9000), agent(home, clone, age=5000)
    write(first, "old.py", opening := "def open_till():\n    check_drawer()\n")
    call(second, "Bash", command="git mv old.py till.py")
    edit(second, "till.py", "def close_till():", "def close_till():\n    check_drawer()")
    content = f"{opening}def close_till():\n    check_drawer()\ndef count_till():\n    check_drawer()\n"
    expected = [first.id, first.id, None, second.id, None, None]
    assert authors(machine, clone / "till.py", content) == expected
    git(clone, "add", ".")
    git(clone, "commit", "-m", "Start")
    git(clone, "mv", "till.py", "register.py")
    git(clone, "commit", "-m", "Rename")
    assert authors(machine, clone / "register.py", content) == expected


def test_blame_forgets_a_line_that_an_agent_removed_and_a_person_typed_again(machine, home, clone):
    first, second = agent(home, clone, age=9000), agent(home, clone, age=5000)
    write(first, "cart.py", CART)
    edit(second, "cart.py", "    return sum(prices) + SHIPPING\n", "")
    assert authors(machine, clone / "cart.py", CART) == [first.id, first.id, None]
