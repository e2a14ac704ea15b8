"""A workflow's graph, and what its run shows."""

from pydantic import Field

from chalicelib.resources.shape import Shape


class Node(Shape):
    id: str
    agent_id: str
    prompt: str
    depends_on: list[str] = Field(default_factory=list)


class Graph(Shape):
    nodes: list[Node]


class WorkflowResult(Shape):
    outputs: dict[str, str] | None = None
