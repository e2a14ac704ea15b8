"""A segment: some passages with their postings and vectors. It never changes; merging and purging make new ones."""

import io
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from chalicelib.knowledge.embedder import Vectors
from chalicelib.knowledge.index.words import name_terms, text_terms
from chalicelib.resources.knowledge import ENGLISH

EMBEDDED_DESCRIPTION = 200


class Row(NamedTuple):
    """A passage. A document's first one also has its name and description, and is empty until it is indexed."""

    document_id: str
    revision: str
    text: str = ""
    offset: int = 0
    page: int | None = None
    file_name: str = ""
    description: str = ""
    labels: Sequence[int] = ()
    context: str = ""
    language: str = ENGLISH

    @property
    def terms(self) -> list[int]:
        text = f"{self.description}\n{self.context}{self.text}"
        return [*name_terms(self.file_name, self.language), *text_terms(text, self.language)]

    @property
    def to_embed(self) -> str:
        return f"{self.description[:EMBEDDED_DESCRIPTION]}\n{self.context}{self.text or self.file_name}".strip()


@dataclass(frozen=True)
class Segment:
    """Passages with their index. `terms`, `row_numbers` and `counts` are the postings, sorted by term."""

    rows: list[Row]
    terms: NDArray[np.int64]
    row_numbers: NDArray[np.int32]
    counts: NDArray[np.uint16]
    vectors: Vectors
    """One for each row, with no columns until the rows are embedded."""

    @classmethod
    def of(cls, rows: list[Row]) -> "Segment":
        # A label is counted 0 times, so that it adds nothing to the passage's length.
        tallies = [dict.fromkeys(row.labels, 0) | Counter(row.terms) for row in rows]
        return cls(
            rows,
            np.array([term for tally in tallies for term in tally], np.int64),
            np.repeat(np.arange(len(rows), dtype=np.int32), [len(tally) for tally in tallies]),
            np.array([count for tally in tallies for count in tally.values()], np.uint16),
            np.empty((len(rows), 0), np.float32),
        )._sorted()

    @classmethod
    def merged(cls, segments: Sequence["Segment"]) -> "Segment":
        firsts = np.cumsum([0, *(len(segment.rows) for segment in segments[:-1])], dtype=np.int32)
        return cls(
            [row for segment in segments for row in segment.rows],
            np.concatenate([segment.terms for segment in segments]),
            np.concatenate([segment.row_numbers + first for segment, first in zip(segments, firsts, strict=True)]),
            np.concatenate([segment.counts for segment in segments]),
            np.concatenate([segment.vectors for segment in segments]),
        )._sorted()

    def only(self, wanted: Sequence[bool]) -> "Segment":
        kept = np.array(wanted)
        postings = kept[self.row_numbers]
        return Segment(
            [row for row, keep in zip(self.rows, wanted, strict=True) if keep],
            self.terms[postings],
            (np.cumsum(kept, dtype=np.int32) - 1)[self.row_numbers[postings]],
            self.counts[postings],
            self.vectors[kept],
        )

    def with_vectors(self, vectors: "Vectors | None") -> "Segment":
        """Returns a copy with these vectors, rounded as storing them would, so that every process ranks alike."""
        rounded = self.vectors[:, :0] if vectors is None else vectors.astype(np.float16)
        return replace(self, vectors=rounded.astype(np.float32))

    def _sorted(self) -> "Segment":
        order = np.argsort(self.terms, kind="stable")
        return replace(self, terms=self.terms[order], row_numbers=self.row_numbers[order], counts=self.counts[order])

    def vectors_by_text(self, revisions: Container[str] | None = None) -> dict[str, Vectors]:
        pairs = zip(self.rows, self.vectors, strict=True) if self.vectors.size else ()
        return {row.to_embed: vector for row, vector in pairs if revisions is None or row.revision in revisions}

    def postings(self, term: int) -> slice:
        return slice(self.terms.searchsorted(term), self.terms.searchsorted(term, "right"))

    def holding(self, terms: Sequence[int]) -> NDArray[np.bool_]:
        """Says of each row whether it has any of the terms."""
        found = np.zeros(len(self.rows), np.bool_)
        for term in terms:
            found[self.row_numbers[self.postings(term)]] = True
        return found

    @cached_property
    def languages(self) -> Counter[str]:
        return Counter(row.language for row in self.rows)

    @cached_property
    def lengths(self) -> NDArray[np.float32]:
        return np.bincount(self.row_numbers, self.counts, len(self.rows)).astype(np.float32)

    @cached_property
    def document_starts(self) -> NDArray[np.intp]:
        """The first row of each stretch of rows from one document."""
        revisions = [row.revision for row in self.rows]
        return np.flatnonzero([this != last for this, last in zip(revisions, ["", *revisions], strict=False)])

    @cached_property
    def memory_bytes(self) -> int:
        arrays = (self.terms, self.row_numbers, self.counts, self.vectors)
        rows = sum(row.text.__sizeof__() + len(row.context) + 44 * len(row.labels) + 400 for row in self.rows)
        return rows + sum(array.nbytes for array in arrays)

    def encode(self) -> bytes:
        rows, file = np.frombuffer(to_json(self.rows), np.uint8), io.BytesIO()
        for array in (rows, self.terms, self.row_numbers, self.counts, self.vectors.astype(np.float16)):
            np.save(file, array)
        return file.getvalue()

    @classmethod
    def decode(cls, data: bytes) -> "Segment":
        file = io.BytesIO(data)
        rows, terms, row_numbers, counts, vectors = (np.load(file) for _ in range(5))
        return cls(
            [Row(*row) for row in from_json(rows.tobytes())], terms, row_numbers, counts, vectors.astype(np.float32)
        )
