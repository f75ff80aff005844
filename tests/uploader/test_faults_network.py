"""Servers that are down, slow or unwilling, and the proxies and authorities on the way to them."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager

import pytest
import trustme

from faults import HOUR, SECRET, Clocks, assert_whole, can_run, closed, daemon, logged, status
from harness import eventually
from kintail.daemon import health
from kintail.uploader.backoff import Backoff
from kintail.uploader.http import Reply
from kintail.uploader.network import proxy_for
from receiver import Receiver
from transcripts import ClaudeSession, CodexThread, lineage

NAME = "sessions.kintail.test"


@pytest.fixture(autouse=True)
def no_authorities(monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)


class Down(Receiver):
    """It holds its port, and refuses connections until it is entered."""

    def server_activate(self):
        pass

    def __enter__(self):
        super().server_activate()
        return super().__enter__()


def test_server_that_is_down_for_hours_is_not_hammered_and_then_gets_everything(machine, home):
    server, clocks = Down(), Clocks(machine)
    machine.connect(server)
    members = [*lineage(CodexThread, home)]
    with server.socket, daemon(machine, clocks.option, "--log-requests"):
        eventually(lambda: logged(machine, "upload failing"))
        for _ in range(4):
            tried = logged(machine, "request made")
            members[0].work(f"found {SECRET}")
            clocks.advance(HOUR)
            eventually(lambda tried=tried: logged(machine, "request made") > tried)
        down = status(clocks.option)
        assert "cannot connect" in down["verdict"]
        assert down["upload"]["streams_owed"] == 3
        assert logged(machine, "request made") < 25
        with server:
            clocks.advance(240)
            eventually(lambda: closed(server, *members))
            eventually(lambda: status(clocks.option)["verdict"] == "Everything is captured and delivered.")
    assert_whole(machine, server, members)


def test_retries_spread_out_when_many_streams_fail_and_never_wait_long():
    backoff = Backoff(180)
    for stream in range(1000):
        backoff.failed(stream, stream, Reply(503))
    assert sum(backoff.remaining(stream, stream) < 10 for stream in range(400, 1000)) == 0
    for _ in range(100):
        backoff.failed(0, 0, Reply(503))
    assert backoff.remaining(0, 0) <= 225


def test_dripping_reply_is_given_up_on(machine, home, server):
    clocks, handler, given_up = Clocks(machine), server.RequestHandlerClass, threading.Event()

    class Dripping(handler):
        def answer(self, *reply):
            if given_up.is_set() or "transcript" not in self.path:
                return super().answer(*reply)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 50000\r\n\r\n")
            while not select.select([self.connection], [], [], 0.05)[0]:
                self.wfile.write(b" ")
                clocks.advance(0.5)  # Far less than the silence that ends a request.
            self.close_connection = True
            return None

        def finish(self):
            given_up.set()

    server.RequestHandlerClass = Dripping
    machine.connect(server)
    session = ClaudeSession(home).turn()
    with daemon(machine, clocks.option):
        eventually(lambda: logged(machine, "no reply in time"))
        eventually(lambda: closed(server, session))
    assert_whole(machine, server, [session])


def test_revoked_token_pauses_uploads_until_connect(machine, home, server):
    valid = {"token": "first"}
    server.fault = lambda seen: None if seen.authorization == f"Bearer {valid['token']}" else 401
    machine.run("connect", server.url, "--all", "--token-stdin", stdin=b"first\n")
    members, clocks = [*lineage(ClaudeSession, home)], Clocks(machine)
    with daemon(machine, clocks.option):
        eventually(lambda: closed(server, *members))
        valid["token"] = "second"
        members[0].turn()
        eventually(lambda: logged(machine, "refused the token"))
        requests = len(server.seen)
        for _ in range(3):
            clocks.advance(20)
            members.append(CodexThread(home).turn())
            eventually(lambda: members[-1].id in machine.sessions())
        assert "refused the token (HTTP 401); run `kintail connect`" in status()["verdict"]
        assert len(server.seen) == requests
        machine.run("connect", server.url, "--all", "--token-stdin", stdin=b"second\n")
        eventually(lambda: closed(server, *members))
        assert not status()["attention"]
    assert_whole(machine, server, members)


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def secure(authority):
    context, server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Receiver()
    authority.issue_cert("127.0.0.1", NAME).configure_cert(context)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    with server:
        yield server


def pem(authority, folder):
    folder.mkdir()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    return str(folder / "authority.pem")


@contextmanager
def proxy(server, heads):
    """It tunnels the made-up name to the server, for the one user it knows, and nothing else. Yields its address."""

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            head = b"".join(iter(lambda: self.rfile.readline().strip(), b""))
            heads.append(head)
            if not head.startswith(f"CONNECT {NAME}:443 ".encode()) or b"Basic bWU6aHVzaA==" not in head:
                self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
                return
            with socket.create_connection(server.server_address) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.connection, self.connection: far}
                for end in other:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while data := (end := select.select(other, [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.server_address[1]}"
        finally:
            listener.shutdown()


def test_server_under_a_private_authority_gets_nothing_until_that_is_named(
    machine, home, secure, authority, monkeypatch
):
    machine.connect(secure)
    members = lineage(CodexThread, home)
    with daemon(machine):
        eventually(lambda: logged(machine, "upload failing"))
        assert "not trusted (SSL_CERT_FILE" in status()["verdict"]
    assert secure.seen == []
    monkeypatch.setenv("SSL_CERT_FILE", pem(authority, home / "ours"))
    machine.run("push")
    assert_whole(machine, secure, members)


@pytest.mark.skipif(not can_run("openssl", "version"), reason="it needs openssl rehash")
@pytest.mark.parametrize("with_a_file", [False, True])
def test_folder_of_authorities_is_heeded(machine, home, secure, authority, monkeypatch, with_a_file):
    pem(authority, home / "ours")
    subprocess.run(["openssl", "rehash", home / "ours"], check=True)
    monkeypatch.setenv("SSL_CERT_DIR", str(home / "ours"))
    if with_a_file:
        monkeypatch.setenv("SSL_CERT_FILE", pem(trustme.CA(), home / "others"))
    machine.connect(secure)
    session = ClaudeSession(home).turn()
    machine.run("import")
    assert_whole(machine, secure, [session])


def test_uploads_go_through_a_proxy_that_never_sees_the_token(machine, home, secure, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", pem(authority, home / "ours"))
    members, heads = lineage(ClaudeSession, home), []
    with proxy(secure, heads) as address:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{address}")
        machine.run("connect", f"https://{NAME}", "--all", "--token-stdin", stdin=b"word\n")
        with daemon(machine):
            eventually(lambda: logged(machine, "the proxy wants a user and password"))
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:hush@{address}")
        with daemon(machine):
            eventually(lambda: closed(secure, *members))
    assert {seen.authorization for seen in secure.seen} == {"Bearer word"}
    assert heads
    assert not any(b"Bearer" in head for head in heads)
    assert_whole(machine, secure, members)


@pytest.mark.parametrize(
    ("variables", "chosen"),
    [
        ({"HTTPS_PROXY": "relay.test:3128"}, "http://relay.test:3128"),
        ({"all_proxy": "https://relay.test"}, "https://relay.test"),
        ({"ALL_PROXY": "socks5://other.test", "https_proxy": "http://relay.test"}, "http://relay.test"),
        ({"HTTP_PROXY": "http://relay.test"}, "None"),
        ({"HTTPS_PROXY": "http://relay.test", "NO_PROXY": "other.test, .example.test"}, "None"),
        ({"HTTPS_PROXY": "http://relay.test", "no_proxy": "kin.example.test:8443"}, "None"),
        ({"HTTPS_PROXY": "http://relay.test", "no_proxy": "localhost,*"}, "None"),
        ({"HTTPS_PROXY": "http://relay.test", "no_proxy": "*.Example.test"}, "None"),
        ({"HTTPS_PROXY": "http://relay.test", "no_proxy": "https://kin.example.test"}, "None"),
        ({"HTTPS_PROXY": "http://relay.test", "no_proxy": "kin.example.test:443,,"}, "http://relay.test"),
        ({"HTTPS_PROXY": "http://relay.test", "no_proxy": "ample.test"}, "http://relay.test"),
    ],
)
def test_proxy_is_chosen_by_the_usual_variables(monkeypatch, variables, chosen):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert str(proxy_for("https://kin.example.test:8443/base")) == chosen


def test_system_proxy_is_not_used_for_a_host_on_its_bypass_list(monkeypatch):
    monkeypatch.setattr("kintail.uploader.network.getproxies", lambda: {"https": "http://relay.test"})
    monkeypatch.setattr("kintail.uploader.network.proxy_bypass", lambda host: host == "inside.test")
    assert proxy_for("https://inside.test:8443") is None
    assert str(proxy_for("https://outside.test")) == "http://relay.test"


@pytest.mark.parametrize(("name", "value"), [("SSL_CERT_FILE", "absent.pem"), ("HTTPS_PROXY", "ftp://me:hush@[::1]")])
def test_variable_that_makes_no_sense_is_named(machine, home, monkeypatch, name, value):
    session = ClaudeSession(home).turn()
    machine.run("connect", f"https://{NAME}", "--all", "--token-stdin", stdin=b"word\n")
    monkeypatch.setenv("HTTPS_PROXY", "ftp://[::1]")  # Should the other variable pass, still nothing is looked up.
    monkeypatch.setenv(name, value)
    with daemon(machine):
        eventually(lambda: health.read().errors)
        assert name in status()["verdict"]
    assert name in machine.error("push")
    assert "hush" not in machine.log.read_text() + machine.error("push") + health.file().read_text()
    assert_whole(machine, None, [session])
