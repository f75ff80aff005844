"""Full-text search on PostgreSQL: an index finds the rows that have all the words, and a phrase is then a substring.

The words come from SQLite's own tokenizer, so both engines find the same messages. A `tsvector` could not: it holds
1 MB, and forgets positions past the 16,383rd word or a word's 256th use.
"""

from collections.abc import Sequence
from typing import Any

import apsw

from ..database import Fragment
from .postgres_values import LONGEST_KEY, bounded

# BM25 with its usual constants, for a typical message of 1,000 bytes, and with no weight for rare words.
_SCORE = """1 - 1 / (1 + (octet_length(search.text) - octet_length(replace(search.text, ?, ''))) / octet_length(?::text)
    / (0.3 + 0.0009::float * octet_length(search.text)))"""


class Words:
    def __init__(self) -> None:
        self._connection: Any = apsw.Connection(":memory:")
        self._tokenizer = self._connection.fts5_tokenizer("unicode61")

    def close(self) -> None:
        self._connection.close()

    def of(self, text: bytes) -> str:
        """The text's words, folded, with a space on each side of each."""
        words: list[str] = self._tokenizer(
            text, apsw.FTS5_TOKENIZE_DOCUMENT, None, include_offsets=False, include_colocated=False
        )
        if max(map(len, words), default=0) > LONGEST_KEY // 4:
            words = list(map(bounded, words))
        return f" {' '.join(words)} "

    def matching(self, given: Sequence[str], *, prefix: bool) -> tuple[Fragment, Fragment]:
        """The index holds only whole words, so with `prefix` it knows nothing of the last word of a phrase."""
        folded = (self.of(phrase.encode()) for phrase in given)
        phrases = [phrase.rstrip(" ") if prefix else phrase for phrase in folded if phrase.strip(" ")]
        if not phrases:
            return Fragment("FALSE"), Fragment("search.rowid")
        whole = [word for phrase in phrases for word in phrase.split(" ")[1:-1]]
        indexed = ["string_to_array(search.text, ' ') @> string_to_array(?, ' ')"] if whole else []
        conditions = indexed + ["strpos(search.text, ?) > 0"] * len(phrases)
        return (
            Fragment(" AND ".join(conditions), [" ".join(whole), *phrases] if whole else phrases),
            Fragment(f"-({' + '.join([_SCORE] * len(phrases))})", [phrase for phrase in phrases for _ in range(2)]),
        )
