import pytest

from agentpool_store import FORK_2, Pool
from omnigent_store import OmnigentStore
from opencode_store import Database

PAGE = 4096
DOOMED, FILLER = "~" * 1500, "x" * 1500
ANSWERS = (DOOMED, FILLER, FILLER, FILLER, "Done.")


def opencode(home):
    store = Database(home)
    return store.path, [store.session(2).turn(answer) for answer in ANSWERS]


def omnigent(home):
    store = OmnigentStore(home)
    return store.path, [store.conversation().turn(answer) for answer in ANSWERS]


def agentpool(home):
    store = Pool(home, FORK_2)
    return store.path, [store.session("coder").turn(answer=answer) for answer in ANSWERS]


@pytest.mark.parametrize("make", [opencode, omnigent, agentpool])
def test_damaged_page_costs_only_the_sessions_on_it_until_it_is_repaired(machine, home, make):
    path, sessions = make(home)
    whole = path.read_bytes()
    start = whole.index(DOOMED.encode()) // PAGE * PAGE
    path.write_bytes(whole[:start] + b"\xff" * PAGE + whole[start + PAGE :])
    assert sessions[-1].id in machine.capture()
    assert "malformed" in machine.out("status")
    path.write_bytes(whole)
    assert set(machine.capture()) == {session.id for session in sessions}
    assert "malformed" not in machine.out("status")
