"""The parts of `compare.py` and `scale.py`. Linux only."""

import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"

if not SHARED.is_dir():
    sys.exit(f"the benchmarks need the history generator and the isolation script in {SHARED}")
sys.path += [str(SHARED / "checks"), str(REPOSITORY / "tests")]


def require(condition: object, fault: str) -> None:
    """A wrong answer ends the run, however fast it came."""
    if not condition:
        sys.exit(f"wrong result: {fault}")


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
