import os
import subprocess

import pytest

from harness import eventually
from kintail.archive import Archive
from kintail.discovery.shell.effects import commits_in, effects_of
from kintail.model.filter import Filter
from kintail.views.changes.blame import blame
from kintail.views.changes.checkout import read_file
from kintail.views.changes.files import changed_by, changes_document
from serving import Client, Served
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
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    machine.capture()
    with Archive() as archive:
        return [line.session and line.session.label for line in blame(archive, read_file(str(path)))]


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
        ("git -C lib mv a.py b.py && git -C /work -C x rm c.py", ["lib/b.py", "/work/x/c.py"]),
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
    assert changes(machine, lead) == {"branch": None, "files": [], "commits": [], "unconfirmed": []}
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


def rewind(session, to):
    """Claude Code goes on from an earlier record."""
    session.answer().last = to
    return session.ask("Try another way.")


def test_changes_say_what_was_undone_amended_or_never_confirmed(machine, home):
    session = agent(home).answer()
    start = session.last
    undone = write(session.ask("Write the cart."), "cart.py", CART)
    rewind(session, start)
    call(session, "Bash", "[main 1a2b3c4] Add teh tax\n", command="git commit -m 'Add teh tax'")
    call(session, "Bash", "[main 5d6e7f8] Add the tax\n", command="git -C . commit --amend -m 'Add the tax'")
    session.use("Write", file_path="open.py", content="x")
    document = changes(machine, session)
    assert [file["undone_calls"] for file in document["files"]] == [[undone]]
    assert document["unconfirmed"] == [{"path": "/work/shop/open.py", "session": session.id}]
    assert machine.out("changes", session.id).splitlines()[2:] == [
        "     +3     -0  cart.py  undone",
        "      ?      ?  open.py  no result",
        "  commit 1a2b3c4 (main) Add teh tax  amended",
        "  commit 5d6e7f8 (main) Add the tax",
        "1 file, +3 -0, 1 commit; 1 file with no result",
    ]


def test_blame_lets_an_undone_edit_take_no_line_from_another(machine, home, clone):
    first, regretful, last = (agent(home, clone, age=age).answer() for age in (9000, 7000, 5000))
    write(first, "cart.py", CART)
    start = regretful.last
    edit(regretful.ask("Go on."), "cart.py", "    return sum(prices) + SHIPPING\n", "SHIPPING = 495\n")
    rewind(regretful, start)
    write(last, "cart.py", whole := f"{CART}SHIPPING = 495\n")
    assert authors(machine, clone / "cart.py", whole) == [first.id, first.id, first.id, last.id]


def test_blame_gives_a_line_of_parallel_attempts_to_the_one_that_was_kept_or_to_none(machine, home, clone):
    dropped, kept, twin = (agent(home, clone / f".worktrees/{age}", age=age) for age in (9000, 7000, 5000))
    write(dropped, "cart.py", CART.replace("SHIPPING", "postage"))
    write(kept, "cart.py", CART)
    assert authors(machine, clone / "cart.py", CART) == [kept.id] * 3
    write(twin, "cart.py", CART)
    assert authors(machine, clone / "cart.py", CART) == [None] * 3


@pytest.mark.parametrize("folder", ["/work/shop/packages/till", "/work/shop/.worktrees/gone/packages/till", None])
def test_blame_keeps_the_like_named_files_of_a_monorepo_apart(machine, home, clone, folder):
    session = agent(home, folder or clone / "packages/till")
    write(session, "cart.py", CART)
    assert authors(machine, clone / "packages/till/cart.py", CART) == [session.id] * 3
    assert authors(machine, clone / "cart.py", CART) == [None] * 3


def test_blame_tells_a_submodule_from_a_worktree(machine, home, clone):
    git(clone, "commit", "--allow-empty", "-m", "Start")
    git(clone, "worktree", "add", "attempt")
    git(clone, "init", "library")
    write(agent(home, clone / "library"), "cart.py", CART)
    assert authors(machine, clone / "cart.py", CART) == [None] * 3
    write(session := agent(home, clone / "attempt"), "cart.py", CART)
    (clone / "attempt/cart.py").write_text(CART)
    assert authors(machine, clone / "cart.py", CART) == [session.id] * 3


def test_blame_does_not_credit_what_an_agent_wrote_alike_in_another_project(machine, home, clone):
    call(agent(home, "/work/blog"), "Bash", command="echo node_modules/ >> .gitignore")
    assert authors(machine, clone / ".gitignore", "node_modules/\n") == [None]
    stranger = agent(home, "/work/game")
    for name in ("cart.py", "level.py", "sprite.py", "sound.py"):
        write(stranger, name, CART)
    assert authors(machine, clone / "cart.py", CART) == [None] * 3


@pytest.mark.parametrize("folder", ["clone", "no repository"])
def test_blame_sees_through_a_symlinked_folder(machine, home, clone, folder):
    (home / "link").symlink_to(home / folder)
    call(session := agent(home, home / "link"), "Bash", command="echo RETRIES=5 >> settings")
    assert authors(machine, home / folder / "settings", "RETRIES=5\n") == [session.id]


def test_blame_completes_a_fragment_but_not_a_whole_line_that_a_person_changed(machine, home, clone):
    session = agent(home, clone)
    edit(session, "till.py", "price", "rounded(price, 2)")
    edit(session, "till.py", "open_drawer()\n", "open_drawer(gently)\n")
    edit(session, "till.py", "    ring_bell()", "    ring_bell(twice)")
    content = "total = rounded(price, 2) + tax\nif paid: open_drawer(gently)\n    # ring_bell(twice)\n"
    assert authors(machine, clone / "till.py", content) == [session.id, None, None]


def test_blame_reads_crlf_and_other_encodings_and_refuses_binary_files(machine, home, clone):
    write(session := agent(home, clone), "cart.py", CART)
    machine.capture()
    (clone / "cart.py").write_bytes(b"\xef\xbb\xbf" + CART.replace("\n", "\r\n").encode() + b"# caf\xe9\x0c\r\n")
    assert [line["session"] for line in machine.json("blame", clone / "cart.py")] == [session.id] * 3 + [None]
    (clone / "cart.py").write_bytes(CART.encode("utf-16"))
    assert "is binary" in machine.error("blame", clone / "cart.py")


def test_blame_on_a_server_names_the_user_though_another_has_the_same_session_id(machine, home, clone):
    writer, idler = agent(home / "ann", "/home/ann/shop"), agent(home / "bob", "/home/bob/shop")
    write(writer, "cart.py", CART)
    (clone / "cart.py").write_text(CART)
    with Served(machine.folder) as served:
        for user, session in (("ann", writer), ("bob", idler)):
            client, lines = Client(served, user), [line.replace(idler.id, writer.id) for line in session.lines()]
            assert (client.start(writer), client.send(writer, lines)) == (200, 200)
        with served.inside():
            eventually(lambda: len(machine.json("list", "--file", "cart.py")) == 1)
            assert [line["user"] for line in machine.json("blame", clone / "cart.py")] == ["ann"] * 3
            assert f"ann/{writer.id[:8]}" in machine.out("blame", clone / "cart.py")
