import stat

import pytest

from kintail.model import places
from kintail.model.errors import KintailError
from kintail.uploader import credentials
from receiver import Receiver
from serving import Served
from transcripts import CodexThread

TOKEN = "made" + "-up-" + "4711"


@pytest.mark.parametrize("scope", [[], ["--exclude", "/a"], ["--all", "--include", "/a"], ["--include", ""]])
def test_scope_must_be_given(machine, server, scope):
    machine.run("connect", server.url, *scope, status=2)
    assert machine.json("status")["upload"] is None


@pytest.mark.parametrize("url", ["localhost:1", "ftp://localhost", "http://me:hush@localhost", "http://localhost:x"])
def test_unusable_url_is_refused_without_being_echoed(url):
    with pytest.raises(KintailError) as refusal:
        credentials.checked_url(url)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize("host", ["server.invalid", "localhost.invalid", "127.0.0.1.invalid", "192.0.2.1"])
def test_token_is_refused_for_plain_http_beyond_loopback(host):
    with pytest.raises(KintailError, match="plain HTTP"):
        credentials.check_token(f"http://{host}", TOKEN)
    credentials.save_token(f"http://{host}", TOKEN)
    with pytest.raises(KintailError, match="plain HTTP"):
        credentials.token_for(f"http://{host}")


def test_token_is_private_bound_to_its_url_and_removed_on_disconnect(machine, home, server):
    CodexThread(home).turn()
    server.provider = "Tokens"
    assert "needs a token" in machine.error("connect", server.url, "--all")
    machine.run("connect", server.url, "--all", stdin=f"{TOKEN}\r\n".encode())
    machine.run("import")
    assert {seen.authorization for seen in server.seen} == {f"Bearer {TOKEN}"}
    assert stat.S_IMODE(places.token_file().stat().st_mode) == 0o600
    assert TOKEN not in machine.out("status", "--json")
    with Receiver() as other:
        machine.connect(other)
        machine.run("push")
        assert {seen.authorization for seen in other.seen} == {None}
    machine.run("disconnect")
    assert not any(TOKEN.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert "kintail connect" in machine.error("push")


def test_loopback_token_never_passes_through_a_proxy(machine, home, server, monkeypatch):
    root = CodexThread(home).turn()
    with Receiver() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("KINTAIL_TOKEN", TOKEN)
        machine.run("connect", server.url, "--all")
        machine.run("import")
        assert proxy.seen == []
    assert server.has_all_of(root)


def test_refused_token_says_what_to_do_and_the_next_push_tries_again(machine, home, server):
    root = CodexThread(home).turn()
    machine.connect(server)
    server.fault = lambda seen: 401
    assert "kintail connect" in machine.error("import", "--timeout", "1")
    server.fault = lambda seen: None
    machine.run("push")
    assert server.has_all_of(root)
    assert machine.json("status")["upload"]["error"] is None


def test_dry_run_lists_the_projects_and_saves_nothing(machine, home, server):
    thread, _ = CodexThread(home).turn(), CodexThread(home, cwd="/diary").turn()
    machine.capture()
    preview = machine.json("connect", server.url, "--include", "/work", "--dry-run")
    assert preview["projects"] == [{"folder": "/work/app", "sessions": 1, "bytes": thread.path.stat().st_size - 1}]
    assert machine.json("status")["upload"] is None


@pytest.mark.parametrize(("answer", "saved"), [(b"n\n", False), (b"y\n", True)])
def test_terminal_is_asked_first(machine, home, server, answer, saved):
    CodexThread(home).turn()
    machine.capture()
    assert "/work/app: 1 session" in machine.on_terminal("connect", server.url, "--all", typed=answer)
    assert bool(machine.json("status")["upload"]) == saved


def test_pause_holds_everything_back_until_resume(machine, home, server):
    root = CodexThread(home).turn()
    machine.connect(server)
    machine.run("pause")
    machine.run("connect", server.url, "--all")
    assert "paused" in machine.out("import")
    assert "kintail resume" in machine.error("push")
    assert server.seen == []
    machine.run("resume")
    machine.run("push")
    assert server.has_all_of(root)


def test_token_that_the_server_refuses_changes_nothing(machine, home):
    with Served(machine.folder) as served:
        good = served.connect(exclude=["/diary"])
        assert "refused the token" in machine.error("connect", served.url, "--all", stdin=TOKEN.encode())
        assert (credentials.token_for(served.url), machine.json("status")["upload"]["exclude"]) == (good, ["/diary"])
        machine.run("connect", served.url, "--all", stdin=served.token("ci", write_only=True).encode())


@pytest.mark.parametrize("status", [401, 403])
def test_token_is_checked_on_any_server(machine, server, monkeypatch, status):
    monkeypatch.setenv("KINTAIL_TOKEN", TOKEN)
    server.fault = lambda seen: status
    assert "refused the token" in machine.error("connect", server.url, "--all")
    assert not places.token_file().exists()


def test_kintail_server_takes_only_its_own_visibilities(machine, monkeypatch):
    with Served(machine.folder) as served:
        monkeypatch.setenv("KINTAIL_TOKEN", served.token("ann"))
        for level in ("public", "project", "org_public"):
            refusal = machine.run("connect", served.url, "--all", "--visibility", level, status=1).stderr
            assert b"is a kintail server" in refusal
    assert "Choose private or team" in machine.error("connect", served.url, "--all", "--visibility", "public")
    assert machine.json("status")["upload"] is None
    assert b"token is not checked" in machine.run("connect", served.url, "--all", "--visibility", "team").stderr


@pytest.mark.parametrize(
    ("level", "at_start", "put"),
    [("team", "org_public", "org"), ("public", "public", "org"), ("project", "project", "none")],
)
def test_visibility_is_sent_in_the_words_of_kcaps_routes(machine, home, server, level, at_start, put):
    CodexThread(home).turn()
    warned = b"only you will see" in machine.run("connect", server.url, "--all", "--visibility", level).stderr
    machine.deliver()
    bodies = {seen.route: seen.body for seen in server.seen}
    assert (bodies["session-start"]["default_visibility"], bodies["visibility"]) == (at_start, {"visibility": put})
    assert warned == (put == "none")


def test_absent_folder_is_named_with_the_one_that_was_probably_meant(machine, home, server):
    (home / "work/payroll").mkdir(parents=True)
    words = "connect", server.url, "--include", home / "work", "--exclude", home / "work/payrol"
    warning = machine.run(*words).stderr.decode()
    assert f"--exclude {home}/work/payrol does not exist" in warning
    assert f"Did you mean {home}/work/payroll?" in warning
    assert machine.json(*words, "--dry-run")["absent"] == [f"{home}/work/payrol"]
