"""Errors that reach the user. Each message is one line that names the cause and says what to do."""

from typing import cast


class KintailError(Exception):
    """A command could not do its job."""


class SettingsError(KintailError):
    """The settings file cannot be used."""


class ArchiveError(KintailError):
    """The archive could not be read or written."""


class DiskFullError(ArchiveError):
    """The archive's disk has no room for the write, which was undone."""


class UnusableArchiveError(ArchiveError):
    """The archive cannot be used: trying again will not help, and writing to it could do harm."""


class NewerArchiveError(UnusableArchiveError):
    """A later release has written to the archive, so this one must not."""


def first_leaf(error: BaseException) -> BaseException:
    """The error itself, out of the groups in which tasks wrap it."""
    while isinstance(error, BaseExceptionGroup):
        error = cast(BaseExceptionGroup[BaseException], error).exceptions[0]
    return error
