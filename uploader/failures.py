"""Word a failed request for the user: its cause, and what to do."""

from .http import Reply


def explain(action: str, reply: Reply, url: str) -> str:
    if reply.status == 401:
        return f"{url} refused the token (HTTP 401); run `kintail connect` again with a valid one"
    if reply.status == 403 and reply.native:
        return f"{url} does not let a write-only token {action}; run `kintail connect` again with a full one"
    if reply.unreachable:
        return f"{url}: {reply.problem}; check the URL and the network"
    if reply.status and 300 <= reply.status < 400:
        return f"{url} answered with a redirect ({reply.problem}), which is never followed; connect to the final URL"
    return f"{url} did not acknowledge a {action!r} request: {reply.problem}"


def explain_unannounced(reply: Reply, url: str) -> str:
    return f"{url} did not say which vendors it takes: {reply.problem}"
