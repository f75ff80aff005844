"""`kintail service install`, `uninstall`, `status` and `logs`."""

import os

import click

from ...archive import postgres_url
from ...daemon import proxies, service_spec
from ...launchd.manager import Launchd
from ...model import places, settings
from ...model.errors import KintailError
from ...model.service import Manager, ServiceState
from ...model.system import locks
from ...model.system.saving import save_private
from ...systemd.manager import Systemd
from ...vendors import PLUGINS
from .. import arguments
from ..terminal import note, report

_MANAGERS = (Systemd(), Launchd())
_NO_MANAGER = (
    "there is no service manager here (`systemctl --user` does not answer, and there is no `launchctl`); "
    "keep `kintail watch` running instead"
)
_SHOWN = 50  # Lines of the log, unless --limit or --json is given.


@click.group("service")
def service_command() -> None:
    """Run the daemon in the background, under systemd or launchd."""


@service_command.command("install")
@arguments.json_option
def install_command(json: bool) -> None:
    """Start the daemon now and at every login.

    It records this shell's folders, root overrides and proxies. Run it again after changing those, or upgrading.
    """
    settings.load(PLUGINS.names)
    manager, recorded = _required_manager(), service_spec.record()
    if obstacle := manager.obstacle(recorded):
        raise KintailError(obstacle)
    advice = manager.advice()
    if locks.is_held(locks.DAEMON) and not manager.state().pid:
        advice.append("A `kintail watch` is already running. The service takes over when that ends.")
    if postgres_url():
        advice.append("KINTAIL_DATABASE_URL is not recorded, so the service captures into the SQLite archive instead.")
    replaced = manager.file.exists()
    save_private(manager.file, manager.definition(recorded))
    proxy_variables = proxies.save()
    manager.start()

    file = places.printable(manager.file)
    document = {
        "manager": manager.name,
        "file": file,
        "replaced": replaced,
        "executable": recorded.command[0],
        "environment": recorded.environment,
        "proxy_variables": proxy_variables,
        "advice": advice,
    }
    names = [name for name, value in recorded.environment.items() if value] + proxy_variables
    report(
        document,
        json,
        f"{'Reinstalled and restarted' if replaced else 'Installed and started'} under {manager.name}: {file}",
        f"It runs {recorded.command[0]} at every login, with this shell's {', '.join(names)}.",
        *advice,
    )


@service_command.command("uninstall")
@arguments.json_option
def uninstall_command(json: bool) -> None:
    """Stop the service and remove it. The archive and settings stay."""
    manager = _present_manager()
    if not manager and (stranded := _installed_under()):
        raise KintailError(f"{stranded.name} does not answer; run this in a login session, or delete {stranded.file}")
    removed = False
    if manager:
        removed = manager.file.exists() or bool(manager.state().pid)
        manager.remove()
    proxies.forget()
    archive = places.printable(places.archive_file())
    line = f"Uninstalled. The archive stays at {archive}" if removed else "The service is not installed."
    report({"removed": removed, "archive": archive}, json, line)


@service_command.command("status")
@arguments.json_option
def status_command(json: bool) -> None:
    """Say whether the service is installed and running."""
    manager = _present_manager()
    state = manager.state() if manager else ServiceState()
    silent = None if manager else _installed_under()
    manager = manager or silent
    installed = bool(manager and manager.file.exists())
    current = bool(manager and installed and _is_current(manager))
    document = {
        "manager": manager and manager.name,
        "file": manager and places.printable(manager.file),
        "installed": installed,
        "enabled": state.enabled,
        "running": None if silent else state.pid is not None,
        "pid": state.pid,
        "detail": state.detail,
        "current": current,
        "daemon_running": locks.is_held(locks.DAEMON),
    }
    if not manager:
        lines = [f"Not running: {_NO_MANAGER}."]
    elif silent:
        daemon = "A daemon is capturing" if document["daemon_running"] else "Nothing is being captured"
        lines = [f"Installed, but {silent.name} does not answer here; run this in a login session.", f"{daemon}."]
    elif not installed and not state.pid:
        lines = ["The service is not installed; `kintail service install` starts it now and at every login."]
    else:
        lines = _explain(manager, state, current, bool(document["daemon_running"]))
    report(document, json, *lines)


@service_command.command("logs")
@click.option("--follow", "-f", is_flag=True, help="Keep printing new lines.")
@arguments.limit_option
@arguments.json_option
def logs_command(follow: bool, limit: int | None, json: bool) -> None:
    """Print the end of the service's log."""
    if follow and (json or limit is not None):
        raise click.UsageError("--follow goes with neither --json nor --limit")
    manager = _required_manager()
    if follow:
        follower = manager.log_follower()
        os.execvp(follower[0], follower)
    lines = manager.logs(_SHOWN if limit is None and not json else limit)
    report(lines, json, *lines)
    if not lines and limit != 0:
        note("the log is empty; `kintail service status` says whether the service runs")


def _present_manager() -> Manager | None:
    return next((manager for manager in _MANAGERS if manager.is_present()), None)


def _installed_under() -> Manager | None:
    return next((manager for manager in _MANAGERS if manager.file.exists()), None)


def _required_manager() -> Manager:
    if manager := _present_manager():
        return manager
    raise KintailError(_NO_MANAGER)


def _is_current(manager: Manager) -> bool:
    try:
        return manager.file.read_bytes() == manager.definition(service_spec.record())
    except KintailError:
        return False


def _explain(manager: Manager, state: ServiceState, current: bool, capturing: bool) -> list[str]:
    summary = f"Running under {manager.name} as process {state.pid}" if state.pid else "Not running"
    lines = [f"{summary} ({state.detail})." if state.detail else f"{summary}."]
    if not capturing:
        lines.append("Nothing is being captured; `kintail service logs` says why.")
    lines.append(f"Defined in {places.printable(manager.file)}")
    if not state.enabled:
        lines.append("It does not start at login; `kintail service install` enables it.")
    if not current:
        lines.append(
            "It differs from what this kintail and this shell would install; `kintail service install` updates it."
        )
    return lines + manager.advice()
