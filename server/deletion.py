from ..archive import Archive
from .requests import Address


def delete(archive: Archive, address: Address) -> None:
    raise NotImplementedError
