"""The pages' addresses. A session is named by its id and owner, never by a row's number, which would count others'."""

from urllib.parse import urlencode

from ...model.session import Session


def address(path: str, **query: str | int | list[str] | None) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


def about(path: str, session: Session, **query: str | int | list[str] | None) -> str:
    """The address of a page about the session. Its id is in the query, since a path would lose one such as `..`."""
    return address(path, id=session.label, user=session.owner, **query)


def at_message(session: Session, number: int, words: str = "") -> str:
    return f"{about('/session', session, at=number, q=words)}#m{number}"
