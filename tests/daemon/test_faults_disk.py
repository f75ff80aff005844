"""A full disk, a damaged archive, and other processes at the same archive."""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import apsw
import pytest
from click.testing import CliRunner

from faults import SECRET, Clocks, archived, assert_whole, can_run, closed, daemon, logged, status
from harness import COMMAND, eventually
from kintail.cli.main import kintail
from kintail.daemon import health
from kintail.model import places
from transcripts import BOTH, DAY, ClaudeSession, CodexThread, lineage

PRIVATE = ("unshare", "--map-root-user", "--mount")
MOUNT = 'mount -t tmpfs -o size=16m small "$0" && echo && cat'


class SmallDisk:
    """The data folder, on a file system that only the commands run `within` can see."""

    def __init__(self, holder):
        self.within = ("nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials")
        self.folder = Path(f"/proc/{holder.pid}/root{places.data_folder()}")

    def run(self, *words):
        return subprocess.run([*self.within, COMMAND, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def fill(self, leaving=0):
        with (self.folder / "ballast").open("wb", buffering=0) as ballast, suppress(OSError):
            while True:
                ballast.write(bytes(4096))
        os.truncate(self.folder / "ballast", (self.folder / "ballast").stat().st_size - leaving)

    def room(self):
        return shutil.disk_usage(self.folder).free

    def free(self):
        (self.folder / "ballast").unlink()

    def copy_out(self):
        shutil.copytree(self.folder, places.data_folder(), dirs_exist_ok=True)


@pytest.fixture
def disk():
    places.data_folder().mkdir(parents=True)
    if not (shutil.which("nsenter") and can_run(*PRIVATE, "mount", "-t", "tmpfs", "small", places.data_folder())):
        pytest.skip("no tmpfs can be mounted")
    command = [*PRIVATE, "sh", "-c", MOUNT, places.data_folder()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield SmallDisk(holder)


def noise(size):
    return random.Random(size).randbytes(size // 2).hex(" ", 4)


def test_daemon_says_that_the_disk_is_full_and_goes_on_once_it_is_freed(machine, home, server, disk):
    members, clocks = [*lineage(CodexThread, home)], Clocks(machine)
    assert disk.run("connect", server.url, "--all").returncode == 0
    with daemon(machine, clocks.option, within=disk.within):
        eventually(lambda: closed(server, *members))
        disk.fill()
        members[0].work(noise(400_000) + f" {SECRET} ")
        members += lineage(ClaudeSession, home)
        eventually(lambda: logged(machine, "cannot archive"))
        full = status(within=disk.within)
        assert "is full; free some space" in full["verdict"]
        assert "is full" in full["daemon"]["errors"]["capture"]["message"]
        assert str(members[0].path) in [entry["path"] for entry in full["uncaptured"]]
        disk.free()
        clocks.hurry(lambda: closed(server, *members), step=0.1)
        freed = eventually(lambda: (now := status(within=disk.within))["verdict"].endswith("delivered.") and now)
        assert "is full" in freed["daemon"]["last_error"]["message"]
    disk.copy_out()
    assert_whole(machine, server, members)


def test_reading_and_a_backup_to_another_disk_work_on_a_full_disk(machine, home, disk):
    thread = CodexThread(home).turn()
    assert disk.run("import").returncode == 0
    disk.fill()
    captured = thread.path.read_text()
    thread.turn()
    listed = disk.run("list", "--json")
    assert [session["id"] for session in json.loads(listed.stdout)] == [thread.id]
    assert "out of date" in listed.stderr
    assert "is full" in listed.stderr
    assert disk.run("export", thread.id, "--format", "raw").stdout == captured
    for words in (("search", "Tidy"), ("verify",), ("backup", home / "backup.db")):
        assert disk.run(*words).returncode == 0
    (home / "backup.db").rename(places.archive_file())
    assert machine.raw(thread.id).decode() == captured


def move_to(disk, machine, before_format_4):
    """Import, and put the archive on the disk with 900 kB left."""
    machine.capture()
    if before_format_4:
        machine.sql("PRAGMA auto_vacuum = NONE; VACUUM")
    shutil.copy(places.archive_file(), disk.folder)
    disk.fill(leaving=900_000)


@pytest.mark.parametrize("families", [1, 6])
@pytest.mark.parametrize("before_format_4", [False, True])
def test_prune_works_with_far_less_room_than_it_removes(machine, home, disk, families, before_format_4):
    kept = CodexThread(home).turn()
    for number in range(families):
        CodexThread(home, age=40 * DAY).turn().event("noise", text=noise(8_000_000 // families + number))
    move_to(disk, machine, before_format_4)
    pruned = disk.run("prune", "--older-than", "30d", "--yes", "--json")
    assert len(json.loads(pruned.stdout or "{}").get("sessions", ())) == families, pruned.stderr
    assert disk.room() > 4_000_000
    disk.copy_out()
    assert machine.sql("SELECT * FROM unzeroed") == []
    assert_whole(machine, None, [kept])


@pytest.mark.parametrize("before_format_4", [False, True])
def test_prune_that_keeps_more_than_the_disk_has_room_for(machine, home, disk, before_format_4):
    kept = CodexThread(home).turn().event("noise", text=noise(4_000_000))
    for number in range(10):  # Its search index, too, is larger than the room.
        kept.work(noise(300_000 + number))
    CodexThread(home, age=40 * DAY).turn().event("noise", text=noise(1_000_000))
    move_to(disk, machine, before_format_4)
    told = disk.run("prune", "--older-than", "30d", "--yes")
    assert (told.returncode, told.stdout.startswith("Removed 1 session")) == (0, True), told.stderr
    assert ("too little room" in told.stdout, disk.room() > 1_300_000) == (before_format_4, not before_format_4)
    disk.copy_out()
    assert_whole(machine, None, [kept])


def test_commands_on_a_full_disk_say_so_and_lose_nothing(machine, home, disk):
    thread = CodexThread(home).turn()
    assert disk.run("import").returncode == 0
    disk.fill()
    thread.turn()
    for command in ("import", "watch"):
        failed = disk.run(command)
        assert (failed.returncode, failed.stderr.splitlines()[-1][-24:]) == (1, "is full; free some space")
    assert "is full" in status(within=disk.within)["verdict"]
    disk.free()
    assert disk.run("import").returncode == 0
    disk.copy_out()
    assert_whole(machine, None, [thread])


@pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")
def test_start_that_cannot_be_recorded_is_not_repeated_at_every_retry_and_a_full_log_ends_nothing(
    machine, home, server
):
    machine.connect(server)
    clocks, unlimited = Clocks(machine), resource.getrlimit(resource.RLIMIT_FSIZE)
    with daemon(machine, clocks.option) as process:
        with machine.log.open("a") as log:
            log.write(" " * 4096)

        def fill_during_the_start(seen):
            if seen.route == "session-start":
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))
                server.fault = lambda seen: None

        server.fault = fill_during_the_start
        root = CodexThread(machine.folder / "elsewhere")  # With no lines here, its start follows no other request.
        session = CodexThread(home, root).turn()
        eventually(lambda: "upload" in health.read().errors)
        session.turn()
        eventually(lambda: "capture" in health.read().errors)
        assert "check the disk" in status()["verdict"]
        for _ in range(3):
            clocks.advance(11)
            session.turn()
            before = health.read().last_error
            clocks.hurry(lambda before=before: health.read().last_error != before)
        assert server.routes(root) == ["session-start"]
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, unlimited)
        clocks.hurry(lambda: health.read().errors == {})
        eventually(lambda: closed(server, session))
    assert_whole(machine, server, [session], repeated_starts=1)


def spoil(table):
    with closing(apsw.Connection(str(places.archive_file()))) as connection:
        ((page, size),) = connection.execute(
            "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", (table,)
        )
    with places.archive_file().open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


DAMAGE = {
    "header": lambda path: path.write_bytes(b"precious" * 20 + path.read_bytes()[160:]),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "page": lambda path: spoil("files"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_archive_is_reported_and_never_overwritten(machine, home, damage):
    thread = CodexThread(home).turn()
    machine.capture()
    keys = status().keys()
    DAMAGE[damage](places.archive_file())
    before = places.archive_file().read_bytes()
    thread.turn()
    assert b'"ok":false' in machine.run("verify", "--json", status=1).stdout
    assert "is damaged" in machine.error("import")
    assert b"is damaged" in machine.run("watch", status=1).stderr
    assert "is damaged" in machine.out("status").splitlines()[0]
    assert status().keys() == keys
    assert places.archive_file().read_bytes() == before


def test_no_damage_makes_status_or_verify_print_a_traceback(machine, home, server):
    for writer in BOTH:
        lineage(writer, home)
    machine.connect(server)
    machine.capture()
    whole, chance, noticed = places.archive_file().read_bytes(), random.Random(4), 0
    used = [offset for offset, byte in enumerate(whole) if byte]
    for _ in range(40):
        spoilt = bytearray(whole)
        for offset in chance.sample(used[chance.choice((0, len(used) // 2)) :], 8):
            spoilt[offset] = chance.randrange(256)
        for leftover in places.data_folder().glob("archive.db-*"):
            leftover.unlink()
        places.archive_file().write_bytes(spoilt)
        assert CliRunner().invoke(kintail, ["status"], catch_exceptions=False).exit_code == 0
        failure = CliRunner().invoke(kintail, ["verify"]).exception
        assert failure is None or str(failure) == "the archive failed its check"
        noticed += failure is not None
    assert noticed > 20


def test_daemon_does_not_go_on_writing_to_an_archive_that_was_moved_away(machine, home):
    thread = CodexThread(home).turn()
    with daemon(machine) as process:
        for file in places.data_folder().glob("archive.db*"):
            file.rename(home / file.name)
        assert process.wait(60) == 1
    assert "was moved, replaced or deleted" in status()["verdict"]
    with daemon(machine):
        assert not status()["attention"]
    assert_whole(machine, None, [thread])


def test_import_push_and_readers_work_beside_a_busy_daemon(machine, home, server):
    members = [member for writer in BOTH for member in lineage(writer, home, age=0)]
    machine.connect(server)
    done = threading.Event()

    def write():
        for member in iter(lambda: None if done.wait(0.02) else random.choice(members), None):
            member.work(f"found {SECRET}")

    readers = [("list",), ("show", members[0].id), ("search", "Tidy"), ("verify",), ("status", "--check")]
    with daemon(machine) as process:
        writing = threading.Thread(target=write)
        writing.start()
        try:
            with machine.running("import") as importing, machine.running("push") as pushing:
                for words in readers:
                    machine.run(*words)
                done.set()
                assert (importing.wait(100), pushing.wait(100)) == (0, 0), machine.log.read_text()
        finally:
            done.set()
            writing.join()
        eventually(lambda: archived(machine, *members))
        machine.run("push", "--close")
        assert process.poll() is None
    # Each handover gives a request in flight a second to finish.
    assert_whole(machine, server, members, repeated_starts=2)
