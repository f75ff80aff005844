#!/usr/bin/env python3
"""Time a cold import of a generated history, in turn with agentsview, and check the result.

Both programs run on the same scratch home, with an empty environment and no network.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
PEER_ENVIRONMENT = (
    "AGENTSVIEW_TELEMETRY_ENABLED=0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK=1",
    "AGENTSVIEW_NO_DAEMON=1",
    "AWS_EC2_METADATA_DISABLED=true",
)


def measure(command: list[str], data: Path) -> tuple[float, float, float]:
    """Wall seconds, peak resident MB, and MB left on disk."""
    shutil.rmtree(data, ignore_errors=True)
    os.sync()
    began = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return seconds, usage.ru_maxrss / 1000, sum(path.stat().st_size for path in data.rglob("*")) / 1e6


def wrong_sessions(kintail: list[str], history: Path) -> int:
    expected = json.loads((history / "expected.json").read_text())["sessions"]
    listed = {session["id"]: session for session in json.loads(subprocess.check_output([*kintail, "list", "--json"]))}
    keys = ("parent", "verdict", "input_tokens", "output_tokens")
    wrong = [wanted for wanted in expected if any(listed.get(wanted["id"], {}).get(k) != wanted[k] for k in keys)]
    print(f"{len(expected) - len(wrong)} of {len(expected)} sessions have the expected parent and tokens")
    return len(wrong) + abs(len(listed) - len(expected))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agentsview", required=True, help="the peer's executable")
    parser.add_argument("--kintail", default=str(Path(sys.executable).with_name("kintail")))
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-B", SHARED / "checks/history.py", scratch], check=True)
        data = Path(scratch, "data")
        isolated = [str(SHARED / "rigs/isolated"), f"HOME={scratch}/home"]
        kintail = [*isolated, f"XDG_DATA_HOME={data}", given.kintail]
        commands = {
            "agentsview": [*isolated, f"AGENTSVIEW_DATA_DIR={data}", *PEER_ENVIRONMENT, given.agentsview, "sync"],
            "kintail": [*kintail, "import"],
        }
        rounds = [{name: measure(command, data) for name, command in commands.items()} for _ in range(given.runs)]
        medians = {name: [statistics.median(run[name][i] for run in rounds) for i in range(3)] for name in commands}
        for name, (seconds, memory, size) in medians.items():
            each = ", ".join(f"{run[name][0]:.1f}" for run in rounds)
            print(f"{name:10} {seconds:5.1f} s ({each})  {memory:4.0f} MB peak  {size:4.0f} MB on disk")
        print(f"wall time ratio: {medians['kintail'][0] / medians['agentsview'][0]:.2f}")
        return int(wrong_sessions(kintail, Path(scratch)) > 0)


if __name__ == "__main__":
    sys.exit(main())
