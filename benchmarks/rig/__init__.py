"""The parts of `compare.py`, `scale.py` and `history.py`. Measuring works only on Linux."""

import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]

sys.path.append(str(REPOSITORY / "tests/support"))  # For the tests' writer of OpenCode's database.


def require(condition: object, fault: str) -> None:
    """A wrong answer ends the run, however fast it came."""
    if not condition:
        sys.exit(f"wrong result: {fault}")


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
