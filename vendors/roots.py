"""Where each built-in program keeps its files.

These are the plugins' `roots`. They stand apart so that a program which is not installed costs no import.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import crush_projects, records
from .config_files import configured_folder
from .fields import table
from .plugin import SingleFile, default_and_override
from .user_folders import ON_MACOS, data_folders, editor_folders

AGENTPOOL_APPLICATIONS = ("agentpool", "wolfharness")
CLINE_DATABASE = "sessions.db"
KIRO_DATABASE = "data.sqlite3"

_AMP_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_CLAUDE_DESKTOP_APPS = ("Library/Application Support/Claude*", ".config/Claude*")
_CLAUDE_DESKTOP_TASKS = (
    "local-agent-mode-sessions/*/*/local_*/.claude",
    "local-agent-mode-sessions/*/*/agent/local_*/.claude",
)
_OMNIGENT_SQLITE_URI = re.compile(r"sqlite(?:\+\w+)?:///(/[^?]+)(?:\?.*)?")
_VSCODE_EDITIONS = ("Code", "Code - Insiders", "VSCodium")
_VSCODE_SERVERS = (".vscode-server/data", ".vscode-server-insiders/data")
_XCODE = "Library/Developer/Xcode/CodingAssistant"

FindRoots = Callable[[Path, Mapping[str, str]], Sequence[Path | SingleFile]]
BY_VENDOR: dict[str, FindRoots] = {}


def _built_in(find: FindRoots) -> Any:
    """List the function under its name, which is the vendor's, and make it fit to be that plugin's `roots`."""
    BY_VENDOR[find.__name__] = find
    return staticmethod(find)


@_built_in
def agentpool(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """Every platform's, since a copied home folder can come from any."""
    data = [*data_folders(home, environment), home / ON_MACOS]
    return [base / name for base in data for name in AGENTPOOL_APPLICATIONS]


@_built_in
def amp(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """Early releases of the editors' extension kept threads in the editor's own storage."""
    data = data_folders(home, environment)
    editors = (base / name for base in editor_folders(home, environment) for name in _AMP_EDITORS)
    return [*(base / "amp" for base in data), *(base / "User/globalStorage/sourcegraph.amp" for base in editors)]


@_built_in
def antigravity(home: Path, environment: Mapping[str, str]) -> list[Path]:
    homes = default_and_override(home, environment.get("GEMINI_CLI_HOME"))
    return [base / ".gemini" / f"antigravity{variant}" for base in homes for variant in ("-cli", "", "-ide")]


@_built_in
def claude(home: Path, environment: Mapping[str, str]) -> list[Path]:
    usual = default_and_override(home / ".claude", environment.get("CLAUDE_CONFIG_DIR"))
    tasks = [home / app / task for app in _CLAUDE_DESKTOP_APPS for task in _CLAUDE_DESKTOP_TASKS]
    return [*usual, home / ".config/claude", home / _XCODE / "ClaudeAgentConfig", *tasks]


@_built_in
def cline(home: Path, environment: Mapping[str, str]) -> list[Path | SingleFile]:
    def places(variable: str, parents: list[Path], name: str) -> list[Path]:
        given = environment.get(variable)
        return list(dict.fromkeys(path for above in parents for path in default_and_override(above / name, given)))

    data = places("CLINE_DATA_DIR", places("CLINE_DIR", [home], ".cline"), "data")
    databases = (SingleFile(folder / CLINE_DATABASE) for folder in places("CLINE_DB_DATA_DIR", data, "db"))
    return [*databases, *places("CLINE_SESSION_DATA_DIR", data, "sessions")]


@_built_in
def cmuxlayer(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return default_and_override(home / ".local/state/cmux-agents", environment.get("CMUXLAYER_STATE_DIR"))


@_built_in
def codex(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [*default_and_override(home / ".codex", environment.get("CODEX_HOME")), home / _XCODE / "codex"]


@_built_in
def copilot(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return default_and_override(home / ".copilot", environment.get("COPILOT_HOME"))


@_built_in
def crush(home: Path, environment: Mapping[str, str]) -> list[SingleFile]:
    known = (SingleFile(file, one_of_many=True) for file in crush_projects.databases(home, environment))
    return [SingleFile(home / ".crush" / crush_projects.DATABASE), *known]


@_built_in
def cursor(home: Path, environment: Mapping[str, str]) -> list[Path | SingleFile]:
    moved = (environment.get(name) for name in ("CURSOR_DATA_DIR", "CURSOR_CONFIG_DIR"))
    own = [folder for name in moved for folder in default_and_override(home / ".cursor", name)]
    if shared := environment.get("XDG_CONFIG_HOME"):
        own.append(Path(shared, "cursor"))
    settings = editor_folders(home, environment)
    databases = (SingleFile(folder / "Cursor/User/globalStorage/state.vscdb") for folder in settings)
    return [*dict.fromkeys(own), *databases]


@_built_in
def droid(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [place / ".factory" for place in default_and_override(home, environment.get("FACTORY_HOME_OVERRIDE"))]


@_built_in
def gemini(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """The macOS sandbox's root is searched regardless, since `SANDBOX` is set only inside it."""
    homes = default_and_override(home, environment.get("GEMINI_CLI_HOME"))
    return [place / root for place in homes for root in (".gemini", ".cache/.gemini")]


@_built_in
def goose(home: Path, environment: Mapping[str, str]) -> list[Path]:
    shared = data_folders(home, environment)
    moved = Path(environment.get("GOOSE_PATH_ROOT", ""))
    return [*([moved / "data"] if moved.is_absolute() else []), *(folder / "goose" for folder in shared)]


@_built_in
def hermes(home: Path, environment: Mapping[str, str]) -> list[Path]:
    homes = default_and_override(home / ".hermes", environment.get("HERMES_HOME"))
    return [*homes, *(folder / "profiles/*" for folder in homes)]


@_built_in
def kilo(home: Path, environment: Mapping[str, str]) -> list[Path | SingleFile]:
    """A file with OpenCode's name is Kilo's only in Kilo's own folder, so `files` cannot name it."""
    roots = _opencode_family(home, environment, "kilo", "KILO_DB")
    folders = (root for root in roots if isinstance(root, Path))
    return [*roots, *(SingleFile(file) for folder in folders for file in sorted(folder.glob("opencode-*.db")))]


@_built_in
def kimi(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [
        *default_and_override(home / ".kimi-code", environment.get("KIMI_CODE_HOME")),
        *default_and_override(home / ".kimi", environment.get("KIMI_SHARE_DIR")),
    ]


@_built_in
def kiro(home: Path, environment: Mapping[str, str]) -> list[Path | SingleFile]:
    data = [*data_folders(home, environment), home / ON_MACOS]
    return [
        *default_and_override(home / ".kiro", environment.get("KIRO_HOME")),
        *(SingleFile(base / "kiro-cli" / KIRO_DATABASE) for base in data),
        *(base / "Kiro/User/globalStorage/kiro.kiroagent" for base in editor_folders(home, environment)),
    ]


@_built_in
def omnigent(home: Path, environment: Mapping[str, str]) -> list[Path | SingleFile]:
    named = _OMNIGENT_SQLITE_URI.fullmatch(environment.get("OMNIGENT_DATABASE_URI") or "")
    folders = default_and_override(home / ".omnigent", environment.get("OMNIGENT_DATA_DIR"))
    return [*folders, SingleFile(Path(named[1]))] if named else [*folders]


@_built_in
def openclaw(home: Path, environment: Mapping[str, str]) -> list[Path]:
    homes = default_and_override(home, environment.get("OPENCLAW_HOME"))
    moved = default_and_override(home / ".openclaw", environment.get("OPENCLAW_STATE_DIR"))
    return list(dict.fromkeys((*moved, *(one / name for one in homes for name in (".openclaw", ".openclaw-*")))))


@_built_in
def opencode(home: Path, environment: Mapping[str, str]) -> list[Path | SingleFile]:
    return _opencode_family(home, environment, "opencode", "OPENCODE_DB")


@_built_in
def pi(home: Path, environment: Mapping[str, str]) -> list[Path]:
    agents = default_and_override(home / ".pi/agent", environment.get("PI_CODING_AGENT_DIR"))
    given = environment.get("PI_CODING_AGENT_SESSION_DIR")
    return [
        *(agent / "sessions" for agent in agents),
        *default_and_override(home / ".omp/agent/sessions", given),
        *(folder for agent in agents if (folder := configured_folder(agent / "settings.json", home, _pi_session_dir))),
    ]


@_built_in
def qwen(home: Path, environment: Mapping[str, str]) -> list[Path]:
    given = (environment.get("QWEN_RUNTIME_DIR"), environment.get("QWEN_HOME"))
    return list(dict.fromkeys(root for place in given for root in default_and_override(home / ".qwen", place)))


@_built_in
def vibe(home: Path, environment: Mapping[str, str]) -> list[Path]:
    homes = default_and_override(home / ".vibe", environment.get("VIBE_HOME"))
    chosen = (configured_folder(place / "config.toml", home, _vibe_save_dir) for place in homes)
    return list(dict.fromkeys((*(place / "logs/session" for place in homes), *filter(None, chosen))))


@_built_in
def vscode(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """There are many editions, so all but the usual one are left out until they are installed."""
    settings, data = editor_folders(home, environment), data_folders(home, environment)
    folders = [
        *(f"{folder}/{edition}" for folder in settings for edition in _VSCODE_EDITIONS),
        *(f"{folder}/code-server" for folder in data),
        *(f"{home}/{server}" for server in _VSCODE_SERVERS),
        *(f"{portable}/user-data" for portable in filter(None, [environment.get("VSCODE_PORTABLE")])),
    ]
    usual = f"{settings[-1 if sys.platform == 'darwin' else 0]}/Code"
    return [Path(folder, "User") for folder in folders if folder == usual or os.path.isdir(folder)]


def _opencode_family(
    home: Path, environment: Mapping[str, str], name: str, file_variable: str
) -> list[Path | SingleFile]:
    folders = [folder / name for folder in data_folders(home, environment)]
    named = environment.get(file_variable)
    if not named or named == ":memory:":
        return [*folders]
    files = dict.fromkeys(folder / named for folder in folders)
    return [*folders, *(SingleFile(file) for file in files if not os.path.isdir(file))]


def _pi_session_dir(settings: bytes) -> object:
    return records.whole(settings).get("sessionDir")


def _vibe_save_dir(config: bytes) -> object:
    import tomllib

    return table(tomllib.loads(config.decode()).get("session_logging")).get("save_dir")
