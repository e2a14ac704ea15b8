"""Creating and changing knowledge bases, and saying how far a base's index has come."""

from pydantic import Field

from chalicelib.knowledge.embedder import MULTILINGUAL
from chalicelib.knowledge.index.state import IndexStore
from chalicelib.knowledge.service import Knowledge
from chalicelib.platform.errors import Invalid, Problem
from chalicelib.platform.table import until_settled
from chalicelib.providers.vendors import split_model_name
from chalicelib.resources.base import CamelModel, invalid_fields, new_id
from chalicelib.resources.knowledge import AUTO, BASES, KnowledgeBase, NewBase
from chalicelib.resources.patch import Patch
from chalicelib.resources.scope import Scope


class IndexSummary(CamelModel):
    passages: int
    languages: dict[str, int] = Field(description="How many passages are in each language.")
    model: str | None = Field(None, description="The embedding model that the base uses, if any.")
    outdated_passages: int = Field(description="How many wait to be rebuilt or embedded. They are searched meanwhile.")


class BaseWithIndex(KnowledgeBase):
    index: IndexSummary


async def create_base(knowledge: Knowledge, scope: Scope, fields: NewBase) -> KnowledgeBase:
    _check_embeddings(knowledge, fields.embeddings)
    base = KnowledgeBase(id=new_id("kb"), **dict(fields) | {"language": fields.language or AUTO})
    return await BASES.create(scope, base)


async def change_base(
    knowledge: Knowledge, store: IndexStore, patch: Patch[NewBase], if_match: str | None
) -> KnowledgeBase:
    """Stores the change, and wakes the indexer, which rebuilds what a new language or model has outdated."""

    async def attempt() -> KnowledgeBase:
        old = await BASES.get(store.scope, store.base_id)
        old.require_etag(if_match)
        new = patch.apply(old)
        if new.embeddings != old.embeddings:
            _check_embeddings(knowledge, new.embeddings)
        if old.language and not new.language:
            new.language = AUTO
        staged = BASES.stage(batch := store.scope.batch(), store.scope, new)
        store.wake(batch)
        await batch.commit()
        return staged

    return await until_settled(attempt)


async def describe_base(knowledge: Knowledge, store: IndexStore) -> BaseWithIndex:
    state = await store.read_state(1)
    if not state.base:
        raise BASES.missing(store.base_id)
    embedder = knowledge.embedder_for(state)
    unembedded = state.manifest.unembedded(embedder.model_id) if embedder.available else []
    summary = IndexSummary(
        passages=sum(info.passages for info in state.manifest.segments),
        languages=dict(state.manifest.languages.most_common()),
        model=embedder.model_id if embedder.available else None,
        outdated_passages=sum({info.id: info.passages for info in state.outdated + unembedded}.values()),
    )
    return BaseWithIndex(**dict(state.base), index=summary)


def _check_embeddings(knowledge: Knowledge, name: str | None) -> None:
    if name == MULTILINGUAL and not knowledge.multilingual.available:
        raise _refusal("This installation has no built-in models. Name a provider's model as type/id.")
    if name and name != MULTILINGUAL:
        try:
            vendor, _ = split_model_name(name)
        except ValueError as error:
            raise _refusal(f"Give {MULTILINGUAL}, or a model: {error}.") from None
        if not vendor.embeds:
            raise _refusal(f"{vendor.display_name} has no embeddings.")


def _refusal(message: str) -> Invalid:
    return invalid_fields([Problem("embeddings", message)])
