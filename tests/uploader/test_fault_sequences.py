"""Uploads through any sequence of a server's faults."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kintail.uploader import backoff, push
from receiver import DROP, MUTE, Receiver
from transcripts import BOTH, lineage


def test_any_sequence_of_server_faults_keeps_the_order_and_ends_complete(machine, monkeypatch):
    monkeypatch.setattr(backoff, "_FIRST", 0.0001)
    monkeypatch.setattr(push, "_LONGEST_WAIT", 0.01)
    faults = st.sampled_from([None, None, None, 500, 503, 400, 401, 413, 302, (429, {"Retry-After": 0}), DROP, MUTE])

    @settings(max_examples=25)
    @given(st.lists(faults, min_size=10, max_size=60))
    def check(sequence):
        members = [member for writer in BOTH for member in lineage(writer, machine.home)]
        script = iter(sequence)
        with Receiver() as server:
            server.fault = lambda seen: next(script, None)
            machine.connect(server)
            for grown in members[:2]:
                grown.turn()
                assert machine.deliver() is None
                assert server.has_all_of(*members)
        machine.renew()

    check()
