"""Pass values to PostgreSQL and back as SQLite would: any text, 64-bit integers, and no booleans or decimals."""

from decimal import Decimal
from hashlib import blake2b
from typing import Any

from psycopg import postgres
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.pq import Format
from psycopg.types.numeric import Int8BinaryDumper, NumericBinaryLoader

LONGEST_KEY = 512  # Bytes. An index entry has room for two of them, even if they are all NULs, and an owner.


def bounded(text: str) -> str:
    """A text that is too long for an index becomes its beginning and its hash."""
    data = text.encode()
    if len(data) <= LONGEST_KEY:
        return text
    return f"{data[: LONGEST_KEY - 33].decode(errors='ignore')}~{blake2b(data, digest_size=16).hexdigest()}"


class _TextDumper(Dumper):
    """PostgreSQL's text cannot hold NUL. This escape loses nothing, and keeps order and prefixes."""

    def dump(self, obj: str) -> bytes:
        return obj.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")


class _TextLoader(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return text.replace("\1\1", "\0").replace("\1\2", "\1") if "\1" in text else text


class _SumLoader(NumericBinaryLoader):
    def load(self, data: Buffer) -> Any:
        number: Decimal = super().load(data)
        return int(number) if number == int(number) else float(number)


class _FlagDumper(Int8BinaryDumper):
    def dump(self, obj: int) -> Buffer | None:
        return super().dump(int(obj))


ADAPTERS = AdaptersMap(postgres.adapters)
ADAPTERS.register_dumper(str, _TextDumper)
ADAPTERS.register_dumper(int, Int8BinaryDumper)
ADAPTERS.register_dumper(bool, _FlagDumper)
ADAPTERS.register_loader("text", _TextLoader)
ADAPTERS.register_loader("numeric", _SumLoader)
