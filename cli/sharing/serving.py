"""`kintail serve`, `signin` and `token`."""

import re
from contextlib import closing, suppress

import click

from ...archive import Archive
from ...archive.serving.tokens import Token
from ...model import clock, places, settings
from ...model.errors import KintailError
from ...model.system.saving import save_private
from ...vendors import PLUGINS
from ...views.documents import Document
from .. import arguments
from ..opening import open_archive
from ..terminal import report

_USER = re.compile(r"\w[\w.@+-]{0,49}")
_ADDRESS_FILE = "server-address"
_BROWSER_START = 5.0  # Seconds.
_FILE = click.Path(exists=True, dir_okay=False)


@click.command("serve")
@click.option("--host", default="127.0.0.1", help="The address to listen on (127.0.0.1).")
@click.option("--port", type=click.IntRange(0, 65535), default=7410, metavar="N", help="0 picks a free one (7410).")
@click.option("--name", "names", multiple=True, metavar="HOST", help="A public host name of this server. Repeatable.")
@click.option("--tls-cert", type=_FILE, help="The certificate chain, as PEM.")
@click.option("--tls-key", type=_FILE, help="Its private key, if that is in another file.")
@click.option("--behind-tls-proxy", is_flag=True, help="A proxy in front of this server provides TLS.")
@click.option("--open", "open_pages", is_flag=True, help="Open the web pages, signed in as this machine's owner.")
@arguments.json_option
def serve_command(
    host: str,
    port: int,
    names: tuple[str, ...],
    tls_cert: str | None,
    tls_key: str | None,
    behind_tls_proxy: bool,
    open_pages: bool,
    json: bool,
) -> None:
    """Serve the web pages, and receive uploads. Every client needs a token from `kintail token create`."""
    from ...server import listening
    from ...server.site import Site

    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert")
    loaded = settings.load(PLUGINS.names)
    with closing(listening.bind(host, port)) as listener:
        tls = bool(tls_cert) or behind_tls_proxy
        if not tls and not listening.is_loopback(listener):
            raise KintailError(f"{host} is beyond loopback, so it needs --tls-cert, or else --behind-tls-proxy")
        _bring_up_to_date()
        site, port = Site(tls, (*names, host), loaded), listener.getsockname()[1]
        url = f"{'https' if tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        certificate = listening.Certificate(tls_cert, tls_key) if tls_cert else None
        public = f"https://{names[0]}" + f":{port}" * bool(tls_cert) if tls and names else url
        with suppress(OSError):  # Another server may be saving its own. `signin` can do without.
            save_private(places.data_folder() / _ADDRESS_FILE, public.encode())
        listening.serve(site, listener, certificate, lambda: _announce(url, public if open_pages else None, json))


def _announce(url: str, to_open: str | None, json: bool) -> None:
    from ...server.web.opening import one_time_link, open_in_browser

    if to_open is None:
        report({"url": url}, json, f"Serving at {url}")
        return
    link = one_time_link(to_open)
    report({"url": url, "link": link}, json, f"Serving at {url}", f"If no browser opens, use this link once: {link}")
    open_in_browser(link)


def _bring_up_to_date() -> None:
    """Derive again whatever an older plugin derived, before any request has to wait for that."""
    from ...importer.importer import Importer

    with Archive() as archive, closing(Importer(archive, lambda path, error: None)) as importer:
        importer.sweep([])
        importer.finish()


@click.command("signin")
@click.option("--url", help="The address of the pages. The default is that of the last `kintail serve` here.")
@click.option("--open", "open_pages", is_flag=True, help="Also open the link in a browser.")
@arguments.json_option
def signin_command(url: str | None, open_pages: bool, json: bool) -> None:
    """Print a new link that signs this machine's owner in.

    It is for the pages of a server that is running, and works once, within 5 minutes.
    """
    from ...server.web.opening import one_time_link, open_in_browser

    if url is not None and not url.startswith(("http://", "https://")):
        raise click.BadParameter("it must start with http:// or https://", param_hint="--url")
    try:
        url = url or (places.data_folder() / _ADDRESS_FILE).read_text("utf-8")
    except FileNotFoundError:
        raise KintailError("no server has run here; start one with `kintail serve --open`, or give --url") from None
    link = one_time_link(url)
    report({"link": link}, json, link)
    if open_pages:
        open_in_browser(link).join(_BROWSER_START)


@click.group("token")
def token_command() -> None:
    """Manage the credentials of this archive's server."""


@token_command.command("create")
@click.argument("user")
@click.option("--write-only", is_flag=True, help="It can upload, but neither read nor delete. For CI.")
@arguments.json_option
def create(user: str, write_only: bool, json: bool) -> None:
    """Print a new token for a user. It cannot be shown again."""
    if not _USER.fullmatch(user):
        raise click.BadParameter("use up to 50 letters, digits and . @ + - _", param_hint="USER")
    archive, _ = open_archive()
    with archive.writing():
        number, secret = archive.tokens.create(user, write_only)
    report({"id": number, "user": user, "write_only": write_only, "token": secret}, json, secret)


@token_command.command("list")
@arguments.json_option
def list_tokens(json: bool) -> None:
    """List the tokens, without their secrets."""
    archive, _ = open_archive()
    tokens = archive.tokens.all()
    lines = [_row("ID", "RIGHTS", "CREATED", "USER"), *map(_line, tokens)]
    report(list(map(_document, tokens)), json, *(lines if tokens else ["No tokens; run `kintail token create`."]))


@token_command.command("revoke")
@click.argument("number", metavar="ID", type=int)
@arguments.json_option
def revoke(number: int, json: bool) -> None:
    """Stop accepting a token, at once. Its user's sessions stay."""
    archive, _ = open_archive()
    with archive.writing():
        if all(token.id != number for token in archive.tokens.all()):
            raise KintailError(f"no token has the id {number}; `kintail token list` shows them")
        archive.tokens.revoke(number)
    report({"revoked": number}, json, f"Token {number} is revoked.")


def _document(token: Token) -> Document:
    return {
        "id": token.id,
        "user": token.owner,
        "write_only": bool(token.write_only),
        "created_at": clock.rfc3339(token.created_at),
        "revoked_at": clock.rfc3339(token.revoked_at),
    }


def _line(token: Token) -> str:
    rights = "revoked" if token.revoked_at else "write-only" if token.write_only else "read-write"
    return _row(token.id, rights, clock.rfc3339(token.created_at), token.owner)


def _row(number: object, rights: str, created: str | None, user: str) -> str:
    return f"{number:>4}  {rights:<10}  {created:<24}  {user}"
