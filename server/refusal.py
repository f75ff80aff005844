"""An answer other than success."""


class RefusalError(Exception):
    """Nothing of the request is stored. The message names the cause, and repeats nothing that the client sent."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
