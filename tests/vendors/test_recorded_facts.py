"""Every fixture against its expected.json. docs/internals/contributing.md describes that file's keys."""

from kintail.vendors import PLUGINS
from recordings import FIXTURES, each_fixture
from remains import archived_bytes

COMPARED = (
    "verdict",
    "provenance",
    "spawn_call",
    "forked_from",
    "agent",
    "title",
    "state",
    "closed",
    "input_tokens",
    "output_tokens",
)
PROVENANCES = {"subagent": {"recorded", "inferred"}, "not_subagent": {"top_level"}, "indeterminate": {"unattributed"}}


def assert_lineage(wanted, session, listed):
    parent = listed.get(wanted["parent"])
    assert session["parent"] == (parent["id"] if parent else wanted["parent"])
    assert session["provenance"] in PROVENANCES[session["verdict"]]
    if parent:
        assert (session["root"], session["depth"]) == (parent["root"], parent["depth"] + 1)
    if wanted.get("transcript"):
        assert session["id"] == wanted["cli_session_id"]


def assert_fields(wanted, session):
    session = session | {key: session[key] or 0 for key in ("input_tokens", "output_tokens")}
    if (wanted.get("state"), session["state"]) == ("unfinished", "running"):
        session["state"] = "unfinished"  # A killed run looks alive until it has been idle an hour.
    keys = [key for key in COMPARED if wanted.get(key) is not None]
    assert {key: session[key] for key in keys} == {key: wanted[key] for key in keys}, wanted["id"]


def assert_words(wanted, messages, markers):
    own = (m["text"] for m in messages if (m["role"], m["kind"], m["inherited"]) == ("assistant", "text", False))
    spoken = "\n".join(own)
    counts = {marker: spoken.count(marker) for marker in markers - {*wanted.get("quotes", ())} if marker in spoken}
    assert counts == dict.fromkeys(wanted["says"], 1), wanted["id"]
    for kind, text in wanted.get("shows", {}).items():
        assert any(message["kind"] == kind and text in message["text"] for message in messages), (kind, text)


@each_fixture
def test_import_finds_what_the_program_did(machine, recording):
    expected = recording.expected()
    recording.copy_to(machine.home)
    sessions = machine.capture()
    listed = {name: session for session in sessions.values() for name in (session["id"], *session["aliases"])}
    required = [wanted for wanted in expected["sessions"] if not wanted.get("optional")]
    allowed = [*(wanted["id"] for wanted in expected["sessions"]), *expected.get("tolerated", ())]

    assert [wanted["id"] for wanted in required if wanted["id"] not in listed] == []
    assert len({listed[wanted["id"]]["id"] for wanted in required}) == len(required) > 0
    assert {session["id"] for session in sessions.values()} == {listed[n]["id"] for n in allowed if n in listed}
    markers = {marker for wanted in required for marker in wanted["says"]}
    for wanted in required:
        session = listed[wanted["id"]]
        assert_lineage(wanted, session, listed)
        assert_fields(wanted, session)
        assert_words(wanted, machine.messages(session["id"]), markers)
    assert [secret for secret in expected.get("must_not_leak", ()) if secret.encode() in archived_bytes()] == []

    assert machine.capture() == sessions
    for path in recording.paths():
        assert (machine.home / path).read_bytes() == (recording.home / path).read_bytes(), path


def test_fixtures_are_real_recordings_of_installed_vendors():
    assert {recording.expected()["origin"] for recording in FIXTURES} == {"recorded"}
    assert {recording.vendor for recording in FIXTURES} <= set(PLUGINS)
