import pytest

from kintail.archive import Archive
from kintail.importer.maintenance.forget import erase, plan, scrub
from kintail.model.errors import KintailError
from transcripts import BOTH, lineage

pytestmark = pytest.mark.both_engines


@pytest.mark.parametrize("writer", BOTH)
def test_erasing_takes_one_owners_session_and_its_descendants(machine, home, writer):
    root, child, grandchild = lineage(writer, home)
    machine.capture("ann"), machine.capture("bob")
    with Archive("ann") as archive:
        chosen = archive.listing.starting_with(child.id, "ann")[0].id
        with pytest.raises(KintailError, match="its own user"), archive.writing("bob"):
            plan(archive, [chosen])
        with archive.writing("ann"):
            erase(archive, plan(archive, [chosen]))
        scrub(archive)
        assert archive.tombstones.is_erased(chosen)
    assert set(machine.sessions("ann")) == {root.id}
    assert set(machine.sessions("bob")) == {root.id, child.id, grandchild.id}
    assert machine.sql("SELECT count(*) FROM chunks WHERE source NOT IN (SELECT id FROM sources)") == [(0,)]
