"""Knowledge bases and their documents."""

from typing import Annotated, Literal

from pydantic import Field

from chalicelib.resources.anonymization import AnonymizeSetting
from chalicelib.resources.base import CamelModel, Metadata, Name
from chalicelib.resources.languages import asking_for_a_code
from chalicelib.resources.principal import Principal, UserId
from chalicelib.resources.repository import Record, Repository

MAX_DESCRIPTION = 2000
MAX_UPLOADS = 2000
"""Documents in one request. So many are found by name while they wait to be indexed."""
AUTO, ENGLISH = "auto", "en"
_SETTING = r"^(auto|[A-Za-z]{2}([-_][A-Za-z0-9]{2,8}){0,3})$"
LanguageSetting = Annotated[str, Field(pattern=_SETTING), asking_for_a_code(_SETTING, "es or pt-BR, or else auto")]


class NewBase(CamelModel):
    name: Name
    description: str | None = Field(None, max_length=MAX_DESCRIPTION)
    language: LanguageSetting | None = Field(
        None,
        description="A code such as `es` or `pt-BR`, or `auto`, which a new base has by default. A base from before "
        "this field has none: it is read as `auto`, but keeps the server's embedding model.",
    )
    embeddings: Name | None = Field(
        None, description="`multilingual`, or a model's `type/id`. By default the server's."
    )
    anonymize: AnonymizeSetting | None = Field(
        None, description="A hosted embedding model gets its passages masked, and no model is shown its scans."
    )

    @property
    def language_code(self) -> str:
        """The language without its region, or `auto`. Both forms of Norwegian share one stemmer."""
        code = AUTO if self.language in (None, AUTO) else str(self.language)[:2].lower()
        return "no" if code in ("nb", "nn") else code


class KnowledgeBase(NewBase, Record):
    pass


class DocumentFields(CamelModel):
    file_name: Name
    description: str | None = Field(None, max_length=MAX_DESCRIPTION)
    external_id: str | None = Field(
        None, min_length=1, max_length=2000, description="Your own id. Uploading it again replaces the document."
    )
    source_url: str | None = Field(
        None, max_length=2000, pattern=r"^(?i:https?)://\S+$", description="Comes back in hits and citations."
    )
    metadata: Metadata | None = None
    group_id: UserId | None = Field(None, description="Only this group's users, and the owner, find the document.")


class Document(DocumentFields, Record):
    base_id: str
    content_type: str
    size: int
    status: Literal["indexing", "ready", "failed"] = "indexing"
    error: str | None = None
    checksum: str | None = Field(
        None, description="The file's SHA-256. It is dropped if reading the same file again may go better."
    )

    def is_open_to(self, principal: Principal) -> bool:
        return principal.sees_every_group or self.group_id in (None, principal.group_id)


class StoredDocument(Document):
    revision: str
    """Names this upload's blobs and its passages in the index. A replacement keeps the id and has a new revision."""
    replaces: str | None = None
    """The earlier revision, which is searched and read until this one is indexed, and stays if this one fails."""

    @property
    def is_searched(self) -> bool:
        return self.status != "failed" or self.replaces is not None

    @property
    def searched_revision(self) -> str:
        return self.replaces or self.revision

    @property
    def revisions(self) -> list[str]:
        return [self.revision, *filter(None, [self.replaces])]


BASES = Repository("knowledge base", KnowledgeBase, "knowledge-bases")


def documents_of(base_id: str) -> Repository[StoredDocument]:
    return Repository("document", StoredDocument, f"knowledge#{base_id}#documents")
