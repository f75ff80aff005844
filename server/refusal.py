"""An answer other than success."""


class RefusalError(Exception):
    """Nothing of the request is stored. The message names the cause, and repeats nothing that the client sent."""

    def __init__(
        self, status: int, message: str, *, retry_after: int | None = None, details: dict[str, int] | None = None
    ) -> None:
        """`retry_after` is in seconds. `details` go into the answer beside the message."""
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.details = details or {}
