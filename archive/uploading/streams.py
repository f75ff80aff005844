"""What an upload needs of a session: its numbered lines, and the folders and origins that decide if it may leave."""

from collections.abc import Collection, Iterable

from ...model.delivery import Segment
from ..database import Shape, Table, larger, marks_for

_SEGMENT = Shape(Segment)
_SELECT = f"SELECT {_SEGMENT.columns} FROM segments WHERE session = ?"


class Streams(Table):
    def last_segment(self, session: int) -> Segment | None:
        return _SEGMENT.first(self._db.rows(f"{_SELECT} ORDER BY first_number DESC LIMIT 1", session))

    def segment_after(self, session: int, number: int) -> Segment | None:
        """The segment that holds the first line above the number."""
        around = self._db.rows(f"{_SELECT} AND first_number <= ? ORDER BY first_number DESC LIMIT 1", session, number)
        segment = _SEGMENT.first(around)
        if segment and segment.last_number > number:
            return segment
        after = self._db.rows(f"{_SELECT} AND first_number > ? ORDER BY first_number LIMIT 1", session, number)
        return _SEGMENT.first(after)

    def last_in_source(self, segment: Segment, at_most: int) -> int:
        """The last number before the stream moves on to another source."""
        query = """SELECT min(first_number) - 1 FROM segments
            WHERE session = ? AND first_number > ? AND first_number <= ? AND source <> ?"""
        last = self._db.value(query, segment.session, segment.first_number, at_most, segment.source)
        return at_most if last is None else last

    def save_segments(self, segments: Iterable[Segment]) -> None:
        self._db.each(
            f"""INSERT INTO segments ({_SEGMENT.columns}) VALUES ({_SEGMENT.marks})
            ON CONFLICT (session, first_number)
            DO UPDATE SET last_number = excluded.last_number, stop = excluded.stop""",
            map(_SEGMENT.values, segments),
        )

    def size_after(self, session: int, number: int) -> tuple[int, int]:
        """How many lines stand above the number, and about how many bytes."""
        query = f"""SELECT coalesce(sum(last_number - {larger("first_number - 1", "?2")}), 0),
            coalesce(sum(stop - start), 0) FROM segments WHERE session = ?1 AND last_number > ?2"""
        return self._db.rows(query, session, number)[0]

    def add_folder(self, session: int, folder: str, resolved: str) -> None:
        self._db.rows("INSERT INTO folders VALUES (?, ?, ?)", session, folder, resolved)

    def folders(self, session: int) -> dict[str, str]:
        """Each folder that the stream records, and what it stood for when it was first seen."""
        return dict(self._db.rows("SELECT folder, resolved FROM folders WHERE session = ?", session))

    def add_origins(self, pairs: Iterable[tuple[int, int]]) -> None:
        self._db.each("INSERT INTO origins VALUES (?, ?) ON CONFLICT DO NOTHING", pairs)

    def origins(self, session: int) -> list[int]:
        return self._db.column("SELECT origin FROM origins WHERE session = ? ORDER BY origin", session)

    def running(self, since: int) -> list[int]:
        """The sessions that are in mid-turn, and have been at work since then."""
        query = "SELECT id FROM sessions WHERE state = 'running' AND active_at >= ? AND owner = ?"
        return self._db.column(query, since, self._db.owner)

    def answered(self, vendors: Collection[str], since: int) -> list[int]:
        """These vendors' sessions whose last record is an answer, and is no older than that."""
        query = f"""SELECT id FROM sessions WHERE state = 'completed' AND active_at >= ? AND owner = ?
            AND vendor IN ({marks_for(vendors)})"""
        return self._db.column(query, since, self._db.owner, *vendors) if vendors else []
