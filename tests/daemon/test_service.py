"""No service manager is ever reached: PATH holds only stand-ins, which keep their state in files."""

import json
import os
import plistlib
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import apsw
import pytest

from harness import COMMAND, eventually
from kintail.archive import database
from kintail.daemon import standby
from kintail.daemon.sd_notify import Notifier
from kintail.model import places
from kintail.model.errors import KintailError
from kintail.model.system import locks, log
from transcripts import ClaudeSession, CodexThread

ANALYZE, TAIL = shutil.which("systemd-analyze"), shutil.which("tail")
AWKWARD = """a b %h 100% $HOME ${X} "q" it's \\n & <é> ; #"""

SYSTEMCTL = """
[ "$1" = --user ] && [ ! -e "$state/silent" ] || { echo "Failed to connect to bus" >&2; exit 1; }
[ -n "$XDG_RUNTIME_DIR" ] || { echo "Failed to connect to bus: No medium found" >&2; exit 1; }
echo "$XDG_RUNTIME_DIR" > "$state/runtime"
case "$2" in
  restart) [ ! -s "$state/broken" ] || { echo "Job for kintail.service failed." >&2; exit 1; }; echo > "$state/up" ;;
  stop) [ -s "$state/up" ] || exit 5; : > "$state/up" ;;
  enable) [ -f "$3" ] && echo > "$state/enabled" ;;
  disable) : > "$state/enabled" ;;
  show)
    if [ -s "$state/up" ]; then printf 'MainPID=4242\\nActiveState=active\\nStatusText=watching\\n'
    else printf 'MainPID=0\\nActiveState=inactive\\nSubState=dead\\nResult=success\\n'; fi
    [ ! -s "$state/enabled" ] || echo UnitFileState=enabled ;;
esac
"""
# Like launchd, it refuses a label that is loaded, and also the first time after that was unloaded.
LAUNCHCTL = """
case "$1 $2" in
  "print gui/"*/*)
    [ -s "$state/up" ] || exit 113
    [ ! -s "$state/dead" ] || { printf 'job = {\\n\\tlast exit code = 1\\n}\\n'; exit; }
    [ ! -s "$state/dying" ] || echo > "$state/dead"
    printf 'job = {\\n\\tstate = running\\n\\tpid = 4242\\n}\\n' ;;
  "print "*) [ ! -e "$state/silent" ] ;;
  "bootout "*) : > "$state/up"; echo > "$state/draining" ;;
  "bootstrap "*)
    if [ -s "$state/up" ] || [ -s "$state/draining" ] || [ -s "$state/broken" ] || [ ! -f "$3" ]; then
      : > "$state/draining"; echo "Bootstrap failed: 5" >&2; exit 5
    fi
    echo > "$state/up" ;;
esac
"""


class StandIns:
    def __init__(self, machine):
        self.machine = machine
        self.folder = machine.folder / "bin"
        self.folder.mkdir()

    def add(self, name, script):
        path = self.folder / name
        path.write_text(f'#!/bin/sh\nstate={shlex.quote(str(self.folder))}\necho "$*" >> "$0.calls"\n{script}')
        path.chmod(0o755)

    def calls(self, name):
        return (self.folder / f"{name}.calls").read_text().splitlines()

    def become(self, state):
        (self.folder / state).write_text("yes")

    @property
    def up(self):
        return (self.folder / "up").exists() and bool((self.folder / "up").read_text())


@pytest.fixture(autouse=True)
def programs(machine, monkeypatch):
    stand_ins = StandIns(machine)
    monkeypatch.setenv("PATH", str(stand_ins.folder))
    for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    return stand_ins


@pytest.fixture
def systemd(programs):
    programs.add("systemctl", SYSTEMCTL)
    return programs


@pytest.fixture
def launchd(programs):
    programs.add("launchctl", LAUNCHCTL)
    return programs


@pytest.fixture(params=["systemd", "launchd"])
def manager(request):
    return request.getfixturevalue(request.param)


class Notified:
    """The manager's end of the notify socket."""

    def __init__(self, channel, address):
        self.environment = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1"}
        self._channel = channel

    def take(self):
        lines = []
        with suppress(BlockingIOError):
            while True:
                lines += self._channel.recv(4096, socket.MSG_DONTWAIT).decode().splitlines()
        return lines

    def expect(self, pattern):
        return eventually(lambda: [line for line in self.take() if re.match(pattern, line)])

    def expect_feeding(self):
        for _ in range(3):
            self.take()
            assert self.expect("WATCHDOG=1")


@pytest.fixture
def notified():
    # pytest's folders can be too long for a socket's address.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind(f"{folder}/notify")
        yield Notified(channel, f"{folder}/notify")


def install(machine, executable=COMMAND):
    done = subprocess.run([executable, "service", "install", "--json"], capture_output=True, check=True)
    return Path(json.loads(done.stdout)["file"])


def linked_command(folder):
    folder.mkdir(parents=True)
    (folder / "kintail").symlink_to(COMMAND)
    return str(folder / "kintail")


def unit_values(file, key):
    return re.findall(f"^{key}=(.*)$", file.read_text(), re.MULTILINE)


def recorded(file):
    """The command and environment, as the manager would read them."""
    if file.suffix == ".plist":
        agent = plistlib.loads(file.read_bytes())
        return agent["ProgramArguments"], agent["EnvironmentVariables"]

    def expanded(line, sign):
        assert sign not in line.replace(sign * 2, "")
        return line.replace(sign * 2, sign)

    (command,) = unit_values(file, "ExecStart")
    pairs = [shlex.split(expanded(line, "%"))[0].split("=", 1) for line in unit_values(file, "Environment")]
    return shlex.split(expanded(expanded(command, "%"), "$")), dict(pairs)


@contextmanager
def started(machine, file, extra=None):
    """Run the recorded command with nothing of this process's environment or folder."""
    command, environment = recorded(file)
    with machine.log.open("wb") as output:
        process = subprocess.Popen(command, env=environment | (extra or {}), cwd="/", stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_recorded_command_alone_captures_into_the_shells_archive(machine, manager, monkeypatch):
    awkward = machine.folder / AWKWARD
    executable = linked_command(awkward / "bin")
    monkeypatch.chdir(awkward)
    monkeypatch.setenv("HOME", str(awkward))
    monkeypatch.setenv("XDG_DATA_HOME", str(awkward / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(awkward / "config"))
    monkeypatch.setenv("CODEX_HOME", "relative/.codex")
    machine.configure(f'[roots]\nclaude = ["{machine.folder}/extra/.claude"]')
    sessions = [ClaudeSession(awkward), ClaudeSession(machine.folder / "extra"), CodexThread(awkward / "relative")]
    wanted = {session.turn().id for session in sessions}
    with started(machine, install(machine, executable)):
        assert eventually(lambda: wanted == machine.sessions().keys())


def test_folders_that_the_shell_does_not_set_are_not_taken_from_the_manager(machine, home, manager):
    assert recorded(install(machine))[1] == {"HOME": str(home), "XDG_DATA_HOME": "", "XDG_CONFIG_HOME": ""}


def test_certificate_authorities_are_recorded_as_absolute_paths(machine, home, manager, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    monkeypatch.setenv("SSL_CERT_DIR", "one:/two")
    environment = recorded(install(machine))[1]
    assert (environment["SSL_CERT_FILE"], environment["SSL_CERT_DIR"]) == (f"{home}/ca.pem", f"{home}/one:/two")


@pytest.mark.skipif(not ANALYZE, reason="systemd-analyze is not installed")
@pytest.mark.parametrize("folder", ["plain", "a b %h & é", AWKWARD])
def test_systemd_accepts_the_unit_and_reads_its_values_as_text(machine, home, systemd, monkeypatch, folder):
    executable = linked_command(machine.folder / folder)
    monkeypatch.setenv("CODEX_HOME", f"/{AWKWARD}\\")
    command = [ANALYZE, "--user", "--man=no", "--generators=no", "verify", install(machine, executable)]
    environment = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "kintail" not in done.stderr
    environment["SYSTEMD_LOG_LEVEL"] = "debug"  # It then prints the unit as it has understood it.
    understood = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    assert f"Environment: CODEX_HOME=/{AWKWARD}\\\n" in understood


def test_unit_never_gives_up_and_needs_no_user_namespace(machine, systemd):
    file = install(machine)
    keys = ("Type", "Restart", "StartLimitIntervalSec", "WantedBy")
    assert [unit_values(file, key) for key in keys] == [["notify"], ["always"], ["0"], ["default.target"]]
    assert unit_values(file, r"(?:Private|Protect|Capability|\w+Paths)\w*") == []


def test_watchdog_outlasts_several_waits_for_the_archives_lock(machine, systemd):
    (period,) = unit_values(install(machine), "WatchdogSec")
    assert int(period.removesuffix("min")) * 60 > 5 * database.LOCK_TIMEOUT


def test_agent_starts_at_login_and_restarts_at_low_priority(machine, home, launchd):
    file = install(machine)
    agent = plistlib.loads(file.read_bytes())
    assert file == home / "Library/LaunchAgents" / f"{agent['Label']}.plist"
    assert all(agent[key] for key in ("RunAtLoad", "KeepAlive", "Nice"))
    assert (agent["ProcessType"], agent.get("LowPriorityIO")) == ("Standard", None)  # Either would starve it.


@pytest.mark.parametrize("fate", ["dead", "dying"])
def test_agent_that_does_not_stay_up_fails_the_install_and_leaves_a_log(machine, launchd, fate):
    launchd.become(fate)
    assert "did not start (last exit code: 1)" in machine.error("service", "install")
    agent = plistlib.loads(Path(machine.json("service", "status")["file"]).read_bytes())
    Path(agent["StandardErrorPath"]).write_text("No module named kintail\n")
    assert machine.json("service", "logs") == ["No module named kintail"]


@pytest.mark.parametrize("folder", ["Documents", "downloads", "Library/Mobile Documents"])
def test_agent_is_not_installed_from_a_folder_that_macos_protects(machine, home, launchd, folder):
    command = [linked_command(home / folder / "bin"), "service", "install"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "macOS keeps from a service" in done.stderr) == (1, True)
    assert not machine.json("service", "status")["installed"]


def test_systemd_is_reached_from_a_shell_without_a_runtime_folder(machine, home, systemd, monkeypatch):
    install(machine)
    assert machine.json("service", "status")["running"]
    assert (systemd.folder / "runtime").read_text() == f"/run/user/{os.getuid()}\n"
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home))
    machine.run("service", "status")
    assert (systemd.folder / "runtime").read_text() == f"{home}\n"


def test_status_does_not_call_a_service_stopped_when_its_manager_does_not_answer(machine, systemd):
    install(machine)
    systemd.become("silent")
    status = machine.json("service", "status")
    assert (status["installed"], status["running"]) == (True, None)
    assert machine.out("service", "status").startswith("Installed, but systemd does not answer")


@pytest.mark.parametrize("value", ["/a\nExecStartPre=/bin/false", os.fsdecode(b"/caf\xe9")], ids=["newline", "latin"])
def test_path_that_cannot_be_written_is_refused(machine, manager, monkeypatch, value):
    monkeypatch.setenv("CODEX_HOME", value)
    assert "CODEX_HOME holds" in machine.error("service", "install")
    assert not machine.json("service", "status")["installed"]


def test_proxy_password_reaches_the_service_but_not_its_definition(machine, home, manager, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(60)
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:hush@127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("KINTAIL_TOKEN", "hush" + "-token")
        file = install(machine)
        assert "hush" not in file.read_text() + machine.out("service", "install") + str(
            machine.json("service", "install")
        )
        assert places.settings_file().with_name("proxies.json").stat().st_mode & 0o077 == 0
        machine.connect(SimpleNamespace(url="https://kintail.invalid"))
        ClaudeSession(home).turn()
        with started(machine, file), proxy.accept()[0] as connection:
            assert b"Basic bWU6aHVzaA==" in connection.recv(4096)
    machine.run("service", "uninstall")
    assert not places.settings_file().with_name("proxies.json").exists()


def test_damaged_proxy_file_does_not_stop_capturing(machine, home, systemd):
    file, session = install(machine), ClaudeSession(home).turn()
    machine.configure("")
    places.settings_file().with_name("proxies.json").write_text('{"hush')
    with started(machine, file):
        eventually(lambda: session.id in machine.sessions())
    assert "proxies.json cannot be read" in machine.log.read_text()


def test_installing_again_follows_a_moved_executable(machine, manager):
    old = linked_command(machine.folder / "old")
    file = install(machine, old)
    assert recorded(file)[0][0] == old
    assert "`kintail service install` updates it" in machine.out("service", "status")
    assert machine.json("service", "install")["replaced"]
    status = machine.json("service", "status")
    assert (recorded(file)[0][0], status["current"], status["enabled"], status["pid"]) == (COMMAND, True, True, 4242)


def test_every_install_reloads_and_restarts_under_systemd(machine, systemd):
    install(machine)
    install(machine)
    verbs = [call.split()[1] for call in systemd.calls("systemctl")]
    assert [verb for verb in verbs if verb != "show"] == ["enable", "daemon-reload", "restart"] * 2


def test_uninstall_keeps_the_archive_and_may_be_repeated(machine, home, manager):
    assert not machine.json("service", "uninstall")["removed"]
    session = ClaudeSession(home).turn()
    machine.capture()
    file = install(machine)
    machine.configure("broken = [")
    assert machine.json("service", "uninstall")["removed"]
    assert (file.exists(), manager.up, list(machine.sessions())) == (False, False, [session.id])
    assert "not installed" in machine.out("service", "uninstall")
    assert "not installed" in machine.out("service", "status")


def test_uninstall_stops_a_service_whose_file_was_deleted(machine, manager):
    install(machine).unlink()
    assert machine.json("service", "uninstall")["removed"]
    assert not manager.up


def test_uninstall_does_not_claim_to_stop_what_it_cannot_reach(machine, systemd):
    file = install(machine)
    systemd.become("silent")
    assert str(file) in machine.error("service", "uninstall")


def test_failed_start_is_reported_in_the_managers_words(machine, manager):
    manager.become("broken")
    assert re.search("Job for kintail.service failed|Bootstrap failed", machine.error("service", "install"))
    assert machine.out("service", "status").startswith("Not running")


def test_install_names_watch_where_the_manager_does_not_answer(machine, manager):
    manager.become("silent")
    assert "`kintail watch`" in machine.error("service", "install")


def test_without_a_manager_every_command_says_so(machine):
    assert "`kintail watch`" in machine.error("service", "install")
    assert "`kintail watch`" in machine.error("service", "logs")
    assert "`kintail watch`" in machine.out("service", "status")
    assert machine.json("service", "status")["manager"] is None
    assert not machine.json("service", "uninstall")["removed"]


def test_install_refuses_broken_settings(machine, manager):
    machine.configure("broken = [")
    assert "settings.toml" in machine.error("service", "install")
    assert not manager.up


@pytest.mark.parametrize("linger", ["yes", "no"])
def test_lingering_is_suggested_only_where_it_is_off(machine, systemd, linger):
    systemd.add("loginctl", f"echo Linger={linger}")
    assert ("enable-linger" in machine.out("service", "install")) == (linger == "no")


def test_logs_come_from_the_journal_as_inert_text(machine, systemd):
    systemd.add("journalctl", r"printf 'one\ntwo \033[2J\n'")
    assert machine.out("service", "logs") == "one\ntwo \\x1b[2J\n"
    assert machine.json("service", "logs") == ["one", "two \x1b[2J"]
    machine.run("service", "logs", "--follow")
    assert [call.split()[-1] for call in systemd.calls("journalctl")] == ["--lines=50", "--lines=all", "--follow"]


def test_agent_log_is_bounded_and_read_across_its_rotation(machine, launchd):
    file = install(machine)
    path = Path(recorded(file)[0][-1])
    for number in range(3 * log.LARGEST_FILE // 1000):
        log.Sink(path).info(f"{number:999}")
    with started(machine, file):
        eventually(lambda: "caught up" in path.read_text())
    assert sum(one.stat().st_size for one in path.parent.iterdir()) <= 2 * log.LARGEST_FILE
    assert {one.stat().st_mode & 0o777 for one in path.parent.iterdir()} == {0o600}
    numbers = [int(line) for line in machine.json("service", "logs") if line.strip().isdecimal()]
    assert numbers == list(range(numbers[0], number + 1))
    assert len(numbers) > log.LARGEST_FILE // 1000
    assert "caught up" in machine.out("service", "logs", "--limit", "1")
    (launchd.folder / "tail").symlink_to(TAIL)
    with machine.running("service", "logs", "--follow"):
        eventually(lambda: "caught up" in machine.log.read_text())


def test_agent_logs_why_it_exits_for_a_newer_archive(machine, home, launchd):
    with started(machine, install(machine)) as service:
        eventually(lambda: "caught up" in machine.out("service", "logs"))
        with closing(apsw.Connection(str(places.archive_file()))) as connection:
            connection.set_busy_timeout(60_000)
            connection.execute("PRAGMA user_version = 999")
        CodexThread(home, age=0).ask()
        assert service.wait(60) == 1
    assert "upgrade kintail" in machine.out("service", "logs")


def test_service_reports_ready_then_alive_then_stopping(machine, home, systemd, notified, server):
    with started(machine, install(machine), notified.environment) as service:
        notified.expect("READY=1")
        notified.expect_feeding()
        server.fault = lambda seen: 500
        ClaudeSession(home).turn()
        machine.connect(server)
        eventually(lambda: (notified.take(), "HTTP 500" in machine.log.read_text())[1])
        notified.expect_feeding()
        service.send_signal(signal.SIGTERM)
        notified.expect("STOPPING=1")
        assert service.wait(60) == 0


@pytest.mark.parametrize(("turning", "stuck"), [("capture", "upload"), ("upload", "capture")])
def test_watchdog_is_not_fed_while_either_loop_is_stuck(notified, monkeypatch, turning, stuck):
    for name, value in notified.environment.items():
        monkeypatch.setenv(name, value)
    notifier = Notifier()
    for _ in range(2):
        for _ in range(3):
            notifier.progressed(turning)
        assert notified.take() == []
        notifier.progressed(stuck)
        assert notified.take() == ["WATCHDOG=1"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has abstract sockets")
def test_abstract_notify_socket_is_reached(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind("")
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + channel.getsockname()[1:].decode())
        Notifier().ready("two\nlines")
        assert channel.recv(4096, socket.MSG_DONTWAIT) == b"READY=1\nSTATUS=two lines"


def test_service_takes_over_when_a_foreground_daemon_ends(machine, home, systemd, notified):
    with machine.running("watch", output=machine.folder / "foreground") as foreground:
        eventually(lambda: locks.is_held(locks.DAEMON))
        assert "takes over" in machine.out("service", "install")
        with started(machine, install(machine), notified.environment):
            notified.expect("STATUS=waiting: another")
            notified.expect("WATCHDOG=1")
            foreground.kill()
            notified.expect("STATUS=watching")
            session = ClaudeSession(home).turn()
            assert eventually(lambda: (notified.take(), session.id in machine.sessions())[1])


def test_service_waits_for_broken_settings_to_be_fixed(machine, home, systemd, notified):
    file, session = install(machine), ClaudeSession(home).turn()
    machine.configure("broken = [")
    with started(machine, file, notified.environment):
        for _ in range(2):
            notified.expect("STATUS=waiting: .*settings.toml")
        assert "Nothing is being captured" in machine.out("service", "status")
        machine.configure("")
        eventually(lambda: (notified.take(), session.id in machine.sessions())[1])
    assert machine.log.read_text().count("cannot start yet") == 1


def test_waiting_ends_so_that_an_upgraded_program_gets_its_turn(monkeypatch):
    def start():
        raise KintailError("upgrade kintail")

    monkeypatch.setattr(standby, "_LONGEST_WAIT", 0.0)
    with pytest.raises(KintailError, match="upgrade"):
        standby.start_when_possible(start)


def test_install_says_that_the_service_will_not_use_postgresql(machine, systemd, monkeypatch):
    monkeypatch.setenv("KINTAIL_DATABASE_URL", "postgresql:///kintail")
    assert "KINTAIL_DATABASE_URL is not recorded" in " ".join(machine.json("service", "install")["advice"])
