"""What an assistant's run shows besides its answer."""

from typing import Literal

from chalicelib.resources.shape import Shape


class Route(Shape):
    by: Literal["preflight", "classifier", "embeddings", "keywords", "default"]
    flow_id: str | None = None
    faq_id: str | None = None


class AssistantResult(Shape):
    route: Route | None = None
