"""How an assistant's conversations went, and which questions it missed.

It is all worked out from the runs when it is asked for. Nothing is stored, so what is erased is gone from here too.
"""

import asyncio
import logging
from collections.abc import Sequence

from pydantic import Field

from chalicelib.assistant.choices import options_of
from chalicelib.assistant.routers import words_of
from chalicelib.knowledge.embedder import Embedder, Vectors
from chalicelib.providers.excerpts import start_of
from chalicelib.providers.messages import ModelError
from chalicelib.resources.agents import Agent, anonymization_for
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.assistants import LONGEST_PHRASE, Assistant
from chalicelib.resources.base import CamelModel, CamelModelWithNulls, Time
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Period
from chalicelib.runs.engine.index import RunQuery, list_runs
from chalicelib.runs.engine.records import Feedback, StoredRun, with_input

log = logging.getLogger(__name__)

MOST_RUNS = 2000
MOST_MISSES = 300
EMBEDDING_SECONDS = 15
"""These limits are meant to keep a request within the 30 seconds that the API function has on AWS."""
SAME_SUBJECT = 0.5
"""The mean cosine that a question must have with a group's questions to join it."""


class Proportion(CamelModelWithNulls):
    count: int
    share: float | None = Field(description="From 0 to 1, or null when there is nothing to count.")

    @classmethod
    def of(cls, count: int, total: int) -> "Proportion":
        return cls(count=count, share=round(count / total, 4) if total else None)


class MissedQuestion(CamelModel):
    text: str
    run_id: str
    thread_id: str
    created_at: Time
    unanswered: bool
    feedback: Feedback | None


class QuestionGroup(CamelModel):
    question: str = Field(description="The most typical of its questions.")
    questions: list[MissedQuestion] = Field(description="Newest first.")


class Insights(CamelModel):
    conversations: int
    questions: int
    answered: Proportion = Field(description="Of the questions.")
    handed_over: Proportion = Field(description="Of the conversations.")
    rated: Proportion = Field(description="Of the questions.")
    liked: Proportion = Field(description="Of the rated questions.")
    groups: list[QuestionGroup] = Field(description="The unanswered and disliked questions, largest group first.")
    grouped_by_meaning: bool = Field(description="False if there were no embeddings, so that shared words decided.")
    truncated: bool = Field(description="Whether the period has older runs or misses than were read.")


async def build_insights(
    scope: Scope, embedder: Embedder, agent: Agent, assistant: Assistant, period: Period
) -> Insights:
    page = await list_runs(scope, RunQuery(agent_id=agent.id, limit=MOST_RUNS, **dict(period)))
    asked = [run for run in page.items if _is_a_question(run)]
    conversations = len({run.thread_id for run in page.items})
    handed_over = {run.thread_id for run in page.items if run.handover and run.handover.delivery != "failed"}
    ratings = [run.rating for run in asked if run.rating]
    missed = [run for run in asked if run.unanswered or run.rating == "down"]
    whole = await asyncio.gather(*(with_input(scope.table, run, whole=True) for run in missed[:MOST_MISSES]))
    anonymize = anonymization_for(agent)
    questions = await asyncio.to_thread(_not_yet_taught, assistant, whole, anonymize)
    texts = [question.text for question in questions]
    vectors, by_meaning = await _vectors(embedder, texts, anonymize)
    return Insights(
        conversations=conversations,
        questions=len(asked),
        answered=Proportion.of(sum(map(_is_answered, asked)), len(asked)),
        handed_over=Proportion.of(len(handed_over), conversations),
        rated=Proportion.of(len(ratings), len(asked)),
        liked=Proportion.of(ratings.count("up"), len(ratings)),
        groups=[
            QuestionGroup(question=questions[rows[0]].text, questions=[questions[row] for row in sorted(rows)])
            for rows in await asyncio.to_thread(group_similar, vectors)
        ],
        grouped_by_meaning=by_meaning,
        truncated=page.next_cursor is not None or len(missed) > MOST_MISSES,
    )


def _is_a_question(run: StoredRun) -> bool:
    """A hand-over and a message to the staff have no route, and a request for a person has one that names nothing."""
    if run.route is None or run.status not in ("completed", "error"):
        return False
    return run.route.by == "default" or bool(run.route.flow_id or run.route.faq_id)


def _is_answered(run: StoredRun) -> bool:
    return run.status == "completed" and not run.unanswered and all(each.ok for each in run.action_results or [])


def _not_yet_taught(
    assistant: Assistant, runs: Sequence[StoredRun], anonymize: Anonymization | None
) -> list[MissedQuestion]:
    """A question is dealt with once it is an example of some other flow or FAQ than the one that it got."""
    taught = {
        tuple(words_of(example)): (option.choice.flow, option.choice.faq)
        for option in options_of(assistant)
        if not option.choice.human
        for example in option.examples
    }
    questions = []
    for run in runs:
        if not (run.input and run.route):
            continue
        text = start_of(run.input.message.strip(), LONGEST_PHRASE, anonymize)
        got = run.route.flow_id, run.route.faq_id
        if taught.get(tuple(words_of(text)), got) == got:
            questions.append(
                MissedQuestion(
                    text=text,
                    run_id=run.run_id,
                    thread_id=run.thread_id,
                    created_at=run.created_at,
                    unanswered=bool(run.unanswered),
                    feedback=run.feedback,
                )
            )
    return questions


async def _vectors(embedder: Embedder, texts: list[str], anonymize: Anonymization | None) -> tuple[Vectors, bool]:
    """A unit vector for each text, and whether they stand for meanings. If not, they stand for sets of words."""
    import numpy as np

    try:
        return await embedder.embed(texts, seconds=EMBEDDING_SECONDS, anonymize=anonymize), True
    except ModelError as error:
        log.info("Missed questions are grouped by their words, as there are no embeddings (%s).", error.code)
    columns: dict[str, int] = {}
    rows = [list({columns.setdefault(word, len(columns)) for word in words_of(text) or [text]}) for text in texts]
    vectors = np.zeros((len(texts), len(columns)), np.float32)
    for vector, row in zip(vectors, rows, strict=True):
        vector[row] = len(row) ** -0.5
    return vectors, False


def group_similar(vectors: Vectors, least_cosine: float = SAME_SUBJECT) -> list[list[int]]:
    """Clusters rows by average linkage. The largest group comes first, and in a group its most typical row."""
    import numpy as np

    cosines = vectors @ vectors.T
    between, groups = cosines.copy(), [[row] for row in range(len(vectors))]
    np.fill_diagonal(between, -np.inf)
    while between.size and between.max() >= least_cosine:
        kept, merged = sorted(divmod(int(between.argmax()), len(groups)))
        mean = np.average(between[[kept, merged]], axis=0, weights=[len(groups[kept]), len(groups[merged])])
        between[kept] = between[:, kept] = mean
        between[merged] = between[:, merged] = -np.inf
        groups[kept], groups[merged] = groups[kept] + groups[merged], []
    ranked = [[rows[n] for n in np.argsort(-cosines[np.ix_(rows, rows)].sum(1), kind="stable")] for rows in groups]
    return sorted(filter(None, ranked), key=len, reverse=True)
