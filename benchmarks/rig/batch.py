"""Measures of commands that run to their end: import, push and queries."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from . import progress, require
from .histories import COMMON_WORD, RARE_WORD
from .processes import run
from .programs import Agentsview, Kcap, Kintail
from .sink import Sink
from .table import Limit, Row, relative

_QUERY_REPEATS = 3  # For each run, since they are short and so noisy.
_HITS = "20"


def imports(kintail: Kintail, peer: Agentsview, runs: int) -> Iterator[Row]:
    taken = defaultdict(list)
    for _ in range(runs):
        for program in (peer, kintail):
            program.forget()
            os.sync()
            cold, size = program.capture(), program.size()
            program.check()
            if program is kintail:
                require(len(kintail.json("search", RARE_WORD)) == 1, "kintail's search index is not complete")
            os.sync()
            again = program.capture()
            require(program is peer or json.loads(again.output)["new_lines"] == 0, "a second import found new lines")
            taken[program].append((cold.seconds, cold.peak_mb, size / 1e6, again.seconds))
            progress(f"  {program.name}: {cold.seconds:.2f} s")
    kintail.run("verify")
    seconds, memory, size, again = zip(
        *(map(median, zip(*taken[p], strict=True)) for p in (kintail, peer)), strict=True
    )
    yield relative("Cold import", "s", *seconds, peer.name, 0.3, 0.2)
    yield relative("  peak memory, all processes", "MB", *memory, peer.name, 1, 1 / 2)
    yield relative("Archive size", "MB", size[0], kintail.history.size() / 1e6, "the source", 0.4, 0.3)
    yield Row("  the same", "MB", *size, f"{peer.name}, no raw lines")
    yield relative("Import, nothing changed", "s", *again, peer.name, 1.5, 1)


def pushes(kintail: Kintail, peer: Kcap, runs: int) -> Iterator[Row]:
    taken, lines = defaultdict(list), {}
    for _ in range(runs):
        for program in (peer, kintail):
            with kintail.undone_afterwards(), Sink() as sink:
                os.sync()
                taken[program].append(program.push(sink).seconds)
                lines[program] = sum(map(len, sink.lines.values()))
            progress(f"  {program.name}: {taken[program][-1]:.2f} s")
    yield relative("Push of everything", "s", median(taken[kintail]), median(taken[peer]), peer.name, 1, 1 / 2)
    yield Row("  that arrived", "lines", lines[kintail], lines[peer], peer.name)


def queries(kintail: Kintail, peer: Agentsview, planted: list[str], runs: int) -> Iterator[Row]:
    """agentsview has no tree, and its commands ask its daemon, which is started beforehand and not timed."""
    root, child, grandchild = planted
    search = ["session", "search", "--fts", "--include-children", "--include-one-shot", "--limit", _HITS]
    family = ["session", "list", "--include-children", "--include-one-shot", "--project", "planted"]
    cases = {  # Our words, the peer's, and what each answer must hold.
        "tree ID": (["tree", root], family, planted),
        "why ID": (["why", grandchild], ["session", "get", f"codex:{grandchild}"], [grandchild, child]),
        "search, rare word": (["search", RARE_WORD], [*search, RARE_WORD], [grandchild]),
        "search, common word": (["search", "--limit", _HITS, COMMON_WORD], [*search, COMMON_WORD], ['"snippet"']),
    }
    with peer.daemon():
        for name, (ours, theirs, wanted) in cases.items():
            taken = defaultdict(list)
            for _ in range(runs * _QUERY_REPEATS):
                taken["floor"].append(run([sys.executable, "-c", "import orjson, apsw"], {}).seconds)
                for program, words in ((peer, theirs), (kintail, ours)):
                    ran = program.run(*words, "--json")
                    require(all(text in ran.output for text in wanted), f"{program.name} {words}: {ran.output[:300]}")
                    taken[program].append(ran.seconds)
                ran = kintail.run(*ours)
                require(ran.output.strip(), f"kintail {ours} printed nothing")
                taken["text"].append(ran.seconds)
            floor, other = (1000 * median(taken[key]) for key in ("floor", peer))
            must, against = Limit(f"3 x {floor:.0f} + 150 ms", 3 * floor + 150), f"{peer.name} {' '.join(theirs[:2])}"
            slower = 1000 * max(median(taken[kintail]), median(taken["text"]))
            yield Row(name, "ms", slower, other, against, must, Limit("1x", other))
