"""A line that kills the process which redacts it costs one run, and only itself."""

import json
import signal

from transcripts import CodexThread

# Python runs this at the start of each process. It stands in for a kill for want of memory.
FRAIL = """
import os, signal
from kintail.redaction.redactor import Redactor

def json(self, document, sound=Redactor.json):
    if b"poison" in document:
        os.kill(os.getpid(), signal.SIGKILL)
    return sound(self, document)

Redactor.json = json
"""


def test_line_that_kills_the_redactor_goes_as_a_placeholder_after_one_death(machine, home, server, monkeypatch):
    thread = CodexThread(home).ask("poison")
    machine.capture()
    machine.connect(server)
    (home / "sitecustomize.py").write_text(FRAIL)
    monkeypatch.setenv("PYTHONPATH", str(home))
    machine.run("push", status=-signal.SIGKILL)
    machine.run("push")
    *others, last = server.lines(thread)
    assert others == thread.lines()[:-1]
    assert json.loads(last)["reason"] == "could not be scanned for secrets"
