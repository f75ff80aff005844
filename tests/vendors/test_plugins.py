import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from transcripts import CodexThread, line_of

GUIDE = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project, target = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("site")
    (project / "kintail_quill.py").write_text(BLOCKS["python"])
    (project / "pyproject.toml").write_text(BLOCKS["toml"])
    offline = ["--isolated", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--quiet"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", target, project], check=True)
    return target


@pytest.fixture
def install(built, home, monkeypatch):
    """Installs the guide's plugin with some lines added to its end, beside a log of its program and a Codex thread."""
    log = home / ".quill/logs/b2.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text(BLOCKS["json"])
    CodexThread(home, id="t1").turn()
    monkeypatch.setenv("PYTHONPATH", str(built))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return lambda added="": (built / "kintail_quill.py").write_text(BLOCKS["python"] + added)


def listed(machine):
    machine.run("import")
    return {session["id"]: session for session in machine.json("list")}


def test_the_guides_plugin_is_captured_searched_and_uploaded(machine, install, server):
    install()
    child = listed(machine)["b2"]
    assert [child[key] for key in ("vendor", "parent", "state", "input_tokens")] == ["quill", "a1", "completed", 900]
    assert [hit["session"] for hit in machine.json("search", "carts", "--vendor", "quill")] == ["b2"]
    machine.connect(server)
    assert machine.json("push")["vendor_not_taken"] == 1
    assert not server.ever_saw("carts")
    server.vendors = ["quill"]
    assert machine.json("push")["vendor_not_taken"] == 0
    assert list(server.held["a1", "b2"].values()) == BLOCKS["json"].splitlines()
    assert server.breaches == []


def test_plugin_from_the_guide_of_release_0_3_runs_unchanged(machine, install, built):
    shutil.copy(Path(__file__).parents[1] / "fixtures/released/plugin-0.3.0.txt", built / "kintail_quill.py")
    child = listed(machine)["b2"]
    assert [child[key] for key in ("vendor", "parent", "state", "input_tokens")] == ["quill", "a1", "completed", 900]
    assert [hit["session"] for hit in machine.json("search", "carts", "--vendor", "quill")] == ["b2"]


def test_the_guides_plugin_keeps_the_contract_and_one_that_forgets_its_state_does_not(install, home):
    check = "import sys, pathlib, kintail.testing.contract as c; c.check_contract(pathlib.Path(sys.argv[1]))"
    counting = "\nLog.say = lambda self, *_: setattr(self.traits, 'title', str(len(self.facts.folders)))\n"
    for added, complaint in (("", ""), (counting, "when the files arrive in pieces, b2 differs")):
        install(added)
        done = subprocess.run([sys.executable, "-c", check, home], capture_output=True, text=True, check=False)
        assert (done.returncode, complaint in done.stderr) == (bool(complaint), True), done.stderr


def test_plugin_installed_later_gets_the_parent_that_started_it_from_a_shell(machine, install, home, monkeypatch):
    parent, pythonpath = CodexThread(home).ask(), os.environ["PYTHONPATH"]
    call = parent.shell("quill 'Count the carts that hold a coupon.'")
    records = [{"session": "q1"}, {"id": "m", "role": "user", "text": "Count the carts that hold a coupon."}]
    (home / ".quill/logs/q1.jsonl").write_bytes(b"".join(line_of(r | {"time": parent.stamp()}) for r in records))
    parent.result(call, "Twelve.")
    monkeypatch.delenv("PYTHONPATH")
    assert "q1" not in listed(machine)
    monkeypatch.setenv("PYTHONPATH", pythonpath)
    install("\nQuill.programs = ('quill',)\n")
    assert listed(machine)["q1"]["parent"] == parent.id


def failing(method):
    return f"\nQuill.{method} = lambda *_: 1 / 0\n"


@pytest.mark.parametrize(
    "fault",
    [
        "\nimport absent_module\n",
        "\nraise SystemExit(3)\n",
        "\nQuill.folders = None\n",
        "\nQuill.name = 'codex'\n",
        "\nQuill.claim = lambda self, path: 'yes'\n",
        "\nQuill.judge = lambda *_: 'yes'\n",
        "\nmessages_in = lambda *_: [Message('key', None, None, 7)]\n",
        "\nmessages_in = lambda *_: [Message('key', None, 'text', 'hello')]\n",
        "\nmessages_in = lambda *_: 1 / 0\n",
        *map(failing, ("roots", "claim", "judge", "reader", "awaits = Quill.overhear")),
    ],
)
def test_failing_plugin_is_named_and_costs_only_its_own_sources(machine, install, server, fault):
    install(fault)
    machine.configure('[roots]\nquill = ["~/more"]')
    machine.connect(server)
    assert listed(machine)["t1"]["state"] == "completed"
    assert server.held["t1", None]
    assert re.search(r"quill plugin|Plugin +quill|as quill", machine.out("status"))
    assert b"Done." in machine.run("show", "t1").stdout


def test_plugin_that_cannot_read_its_messages_back_breaks_no_command(machine, install):
    install(failing("messages"))
    assert listed(machine)["b2"]["input_tokens"] == 900
    assert "the quill plugin failed on this message (ZeroDivisionError)" in machine.out("show", "b2")
    assert [hit["session"] for hit in machine.json("search", "carts")] == ["b2"]


def test_mended_plugin_catches_up_and_a_removed_one_loses_nothing(machine, install, monkeypatch):
    install(failing("reader"))
    assert listed(machine)["b2"]["input_tokens"] is None
    install("\nQuill.version = 2\n")
    assert listed(machine)["b2"]["input_tokens"] == 900
    monkeypatch.delenv("PYTHONPATH")
    assert set(listed(machine)) == {"b2", "t1"}
    assert machine.out("export", "b2", "--format", "raw") == BLOCKS["json"]
    assert "quill plugin" in machine.out("show", "b2")
    assert machine.json("status")["failed_plugins"][0]["reason"] == "it is not installed"


def test_settings_that_name_a_failed_plugin_do_not_stop_service_install(machine, install, monkeypatch):
    install("\nimport absent_module\n")
    machine.configure('[roots]\nquill = ["~/more"]')
    monkeypatch.setenv("PATH", str(machine.home))  # So that it stops at the next step, with nothing installed.
    assert "no service manager" in machine.error("service", "install")
