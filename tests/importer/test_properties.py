import pytest
from hypothesis import given
from hypothesis import strategies as st

from families import claude_family, codex_family
from kintail.archive import Archive
from kintail.uploader.kcap import batches
from transcripts import BOTH


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data)


def contents(machine):
    sessions = machine.capture()
    return {name: (session, machine.messages(name), machine.raw(name)) for name, session in sessions.items()}


def numbered_lines(name):
    with Archive() as archive:
        session = archive.listing.starting_with(name)[0]
        gathered = batches.gather(archive, session.id, -1, session.last_number, 1 << 30).numbered()
        return [(number, line.content) for number, line in gathered], archive.sources.holding(session.id)[0].damaged


@pytest.mark.parametrize("writer", BOTH)
def test_any_split_into_appends_gives_the_same_archive(machine, writer):
    original = writer(machine.home).turn("café ☕").append(b"\n{torn\r\n").ask()
    writer(machine.home, original)
    whole, path = original.work().answer().path.read_bytes(), original.path.relative_to(machine.home)
    put(machine.renew() / path, whole)
    expected = contents(machine), numbered_lines(original.id)
    near_newlines = [index + step for index, byte in enumerate(whole) if byte == 10 for step in (-1, 0, 1)]

    @given(st.lists(st.integers(0, len(whole)) | st.sampled_from(near_newlines), max_size=10).map(sorted))
    def check(cuts):
        home = machine.renew()
        for start, stop in zip([0, *cuts], [*cuts, len(whole)], strict=True):
            put(home / path, whole[start:stop])
            machine.capture()
        assert (contents(machine), numbered_lines(original.id)) == expected

    check()


@pytest.mark.parametrize("build", [codex_family, claude_family])
def test_any_order_of_arrival_gives_the_same_tree(machine, build):
    build(machine.home)
    files = files_under(machine.home)
    expected = contents(machine)
    assert max(session["depth"] for session, _, _ in expected.values()) >= 2

    @given(st.permutations(list(files)))
    def check(order):
        home = machine.renew()
        for path in order:
            put(home / path, files[path])
            machine.capture()
        assert contents(machine) == expected

    check()
