"""`serve --open` and `signin`: sign the local owner in."""

import html
import threading
import webbrowser

from ...archive import Archive
from ...model import places
from ...model.system.saving import save_private


def one_time_link(base: str) -> str:
    with Archive() as archive, archive.writing():
        return f"{base.rstrip('/')}/enter?code={archive.signins.create_link()}"


def open_in_browser(link: str) -> threading.Thread:
    """Open the link by way of an owner-only file, since other users can read a browser's arguments."""
    file, target = places.data_folder() / "open.html", html.escape(link)
    page = f"""<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="0;url={target}">
<title>kintail</title><a href="{target}">Open kintail</a>\n"""
    save_private(file, page.encode())
    # Some browsers do not return until they are closed.
    opening = threading.Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True)
    opening.start()
    return opening
