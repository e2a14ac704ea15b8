"""Scores passages by words (BM25) and by meaning (cosine), and picks the best documents."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chalicelib.knowledge.embedder import Vectors
from chalicelib.knowledge.index.labels import ANY_GROUP, Selection
from chalicelib.knowledge.index.segment import Row, Segment
from chalicelib.knowledge.index.words import query_words

Scores = NDArray[np.float32]
Postings = tuple[NDArray[np.intp], NDArray[np.uint16]]
"""The rows that have a term, and how often each has it."""

K1, B = 1.5, 0.75
NEAR = 0.2
"""A passage that shares no word with the query is a hit only above this cosine."""
LEAST_SPREAD = 0.3
"""Cosines that differ by less say little about which passage is better, and are not stretched to the whole scale."""
LEAST_SCORE = 0.001
"""A near passage is a hit even when it is no nearer than the others, as in a base of one."""
CODE_BONUS = 0.5
"""Added to BM25's share, which is below 1, so that a code counts in a long passage too."""
PART_OF_A_CODE = 0.2
"""The weight of `2041` in a query for `VX-2041-S`, if the base has that code."""
WORDS_WITH_A_CODE = 3.0
"""How much more words count than meaning when the query has a code of the base's: to a model, like codes are alike."""
PASSAGES_A_HIT = 3


class Meaning(NamedTuple):
    """The query's vector from one model, and the segments that have that model's vectors."""

    segments: list[Segment]
    vector: Vectors
    across_languages: bool
    """Whether the query may be in another language than the passages, where the words that they share are chance."""


class WordScores(NamedTuple):
    scores: Scores
    known_share: float
    """The share of the query's words that some passage has."""
    has_code: bool

    def weight(self, across_languages: bool) -> float:
        """How much these scores count, where those by meaning count 1."""
        if self.has_code:
            return WORDS_WITH_A_CODE
        return max(self.known_share, LEAST_SCORE) if across_languages else 1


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
    meanings: Sequence[Meaning],
    by_words_alone: Sequence[Segment],
    waiting: list[Row],
    removed: Set[str],
    query: str,
    limit: int,
    selection: Selection,
) -> list[Match]:
    """Ranks documents by their best passage, from 0 to 1. `waiting` has the names of those not indexed yet."""
    segments = [segment for meaning in meanings for segment in meaning.segments]
    segments += [*by_words_alone, Segment.of(waiting)] if waiting else by_words_alone
    if not segments:
        return []
    firsts = np.cumsum([0, *(len(segment.rows) for segment in segments)])
    admitted = np.concatenate([_admitted(segment, selection) for segment in segments])
    by_words = _by_words(segments, firsts, query)
    scores = by_words.scores * admitted
    scores /= scores.max() or 1
    start = 0
    for meaning in meanings:
        # Not `@`: BLAS shares each product among threads, and on a busy machine waiting for them costs far more.
        cosines = np.concatenate([np.einsum("ij,j->i", one.vectors, meaning.vector) for one in meaning.segments])
        own = slice(start, start := start + len(cosines))
        above_usual = np.maximum(cosines - cosines.mean(), 0) * admitted[own]
        nearness = np.maximum(above_usual / max(above_usual.max(), LEAST_SPREAD), LEAST_SCORE)
        words, weight = scores[own], by_words.weight(meaning.across_languages)
        scores[own] = np.where((words > 0) | (cosines > NEAR), (weight * words + nearness) / (weight + 1), 0)
    return _best(segments, firsts, scores * admitted, removed, limit)


def _admitted(segment: Segment, selection: Selection) -> NDArray[np.bool_]:
    admitted = np.ones(len(segment.rows), np.bool_)
    if selection.groups is not None:
        admitted &= segment.holding(selection.groups) | ~segment.holding([ANY_GROUP])
    for labels in selection.required:
        admitted &= segment.holding(labels)
    return admitted


def _by_words(segments: Sequence[Segment], firsts: NDArray[np.intp], query: str) -> WordScores:
    """Scores by BM25 over all the segments together, so the way that they are cut changes no score."""
    words = query_words(query, {language for segment in segments for language in segment.languages})
    terms = np.array(sorted({term for word in words for term in word.terms | word.stop_terms}), np.int64)
    ranges = [(segment.terms.searchsorted(terms), segment.terms.searchsorted(terms, "right")) for segment in segments]
    lengths = np.concatenate([segment.lengths for segment in segments])
    damping = K1 * (1 - B + B * lengths / (lengths.mean() or 1))

    def postings(term: int) -> Postings:
        number = terms.searchsorted(term)
        places = [slice(low[number], high[number]) for low, high in ranges]
        rows = [one.row_numbers[place] + first for one, place, first in zip(segments, places, firsts, strict=False)]
        return np.concatenate(rows), np.concatenate(
            [one.counts[place] for one, place in zip(segments, places, strict=True)]
        )

    scores, known, codes = np.zeros(len(lengths), np.float32), 0, set[int]()
    for word in words:  # the codes come first
        rows, counts = _either([postings(term) for term in word.terms])
        holders = len(rows) + max((len(postings(term)[0]) for term in word.stop_terms), default=0)
        rarity = math.log(1 + (len(lengths) - holders + 0.5) / (holders + 0.5))
        fullness = counts / (counts + damping[rows]) + (CODE_BONUS if word.is_code else 0)
        scores[rows] += (PART_OF_A_CODE if word.part_of in codes else 1) * rarity * fullness
        known += bool(holders) and not word.stop_terms
        if word.is_code and holders:
            codes |= word.terms
    return WordScores(scores, known / (sum(not word.stop_terms for word in words) or 1), bool(codes))


def _either(postings: Sequence[Postings]) -> Postings:
    """Joins the postings of a word's terms. A row that has several of them has the highest count."""
    if len(postings) == 1:
        return postings[0]
    rows, places = np.unique(np.concatenate([rows for rows, _ in postings]), return_inverse=True)
    counts = np.zeros(len(rows), np.uint16)
    np.maximum.at(counts, places, np.concatenate([counts for _, counts in postings]))
    return rows, counts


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
