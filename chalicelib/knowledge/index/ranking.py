"""Scores passages by words (BM25) and by meaning (cosine), and picks the best documents."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from chalicelib.knowledge.embedder import Vectors
from chalicelib.knowledge.index.labels import ANY_GROUP, Selection
from chalicelib.knowledge.index.segment import Row, Segment
from chalicelib.knowledge.index.words import query_terms

Scores = NDArray[np.float32]

K1, B = 1.5, 0.75
NEAR = 0.2
"""A passage that shares no word with the query is a hit only above this cosine."""
LEAST_SPREAD = 0.3
"""Cosines that differ by less say little about which passage is better, and are not stretched to the whole scale."""
LEAST_SCORE = 0.001
"""A near passage is a hit even when it is no nearer than the others, as in a base of one."""
PASSAGES_A_HIT = 3


@dataclass
class Match:
    document_id: str
    revision: str
    score: float
    rows: list[tuple[float, Row]] = field(default_factory=list)

    @property
    def passages(self) -> list[Row]:
        return [row for _, row in sorted(self.rows, key=lambda scored: -scored[0]) if row.text][:PASSAGES_A_HIT]


def rank(
    segments: Sequence[Segment],
    waiting: list[Row],
    removed: Set[str],
    query: str,
    vector: "Vectors | None",
    limit: int,
    selection: Selection,
) -> list[Match]:
    """Ranks documents by their best passage, from 0 to 1. `waiting` has the names of those not indexed yet."""
    everything = [*segments, Segment.of(waiting)] if waiting else segments
    if not everything:
        return []
    firsts = np.cumsum([0, *(len(segment.rows) for segment in everything)])
    admitted = np.concatenate([_admitted(segment, selection) for segment in everything])
    scores = _by_words(everything, firsts, query) * admitted
    scores /= scores.max() or 1
    if vector is not None:
        # Not `@`: BLAS shares each product among threads, and on a busy machine waiting for them costs far more.
        cosines = np.concatenate([np.einsum("ij,j->i", segment.vectors, vector) for segment in segments])
        words = scores[: len(cosines)]
        above_usual = np.maximum(cosines - cosines.mean(), 0) * admitted[: len(cosines)]
        meaning = np.maximum(above_usual / max(above_usual.max(), LEAST_SPREAD), LEAST_SCORE)
        scores[: len(cosines)] = np.where((words > 0) | (cosines > NEAR), (words + meaning) / 2, 0)
    return _best(everything, firsts, scores * admitted, removed, limit)


def _admitted(segment: Segment, selection: Selection) -> NDArray[np.bool_]:
    admitted = np.ones(len(segment.rows), np.bool_)
    if selection.groups is not None:
        admitted &= segment.holding(selection.groups) | ~segment.holding([ANY_GROUP])
    for labels in selection.required:
        admitted &= segment.holding(labels)
    return admitted


def _by_words(segments: Sequence[Segment], firsts: NDArray[np.intp], query: str) -> Scores:
    """Scores by BM25 over all the segments together, so the way that they are cut changes no score."""
    terms = np.array(sorted(query_terms(query)), np.int64)
    lengths = np.concatenate([segment.lengths for segment in segments])
    usual_length = lengths.mean() or 1
    ranges = [(segment.terms.searchsorted(terms), segment.terms.searchsorted(terms, "right")) for segment in segments]
    scores = np.zeros(len(lengths), np.float32)
    for number in range(len(terms)):
        found = [
            (segment, first, slice(low[number], high[number]))
            for segment, first, (low, high) in zip(segments, firsts, ranges, strict=False)
        ]
        rows = np.concatenate([segment.row_numbers[postings] + first for segment, first, postings in found])
        counts = np.concatenate([segment.counts[postings] for segment, _, postings in found])
        rarity = math.log(1 + (len(lengths) - len(rows) + 0.5) / (len(rows) + 0.5))
        scores[rows] += rarity * counts / (counts + K1 * (1 - B + B * lengths[rows] / usual_length))
    return scores


def _best(
    segments: Sequence[Segment], firsts: NDArray[np.intp], scores: Scores, removed: Set[str], limit: int
) -> list[Match]:
    starts = np.concatenate([segment.document_starts + first for segment, first in zip(segments, firsts, strict=False)])
    ends = np.append(starts[1:], len(scores))
    tops = np.maximum.reduceat(scores, starts)
    hits = np.flatnonzero(tops)
    matches: dict[str, Match] = {}
    documents: set[str] = set()
    for stretch in hits[np.argsort(-tops[hits])]:
        start, own = starts[stretch], scores[starts[stretch] : ends[stretch]]
        number = firsts.searchsorted(start, "right") - 1
        rows, first = segments[number].rows, start - firsts[number]
        document_id, revision = rows[first][:2]
        if revision in removed:
            continue
        documents.add(document_id)
        if len(documents) > limit:
            break
        match = matches.setdefault(revision, Match(document_id, revision, float(tops[stretch])))
        match.rows += [(float(own[at]), rows[first + at]) for at in np.argsort(-own)[:PASSAGES_A_HIT] if own[at]]
    return list(matches.values())
