"""A workflow's graph, and what its run shows."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from chalicelib.resources.base import CamelModel
from chalicelib.resources.usage import Usage

NodeStatus = Literal["completed", "error", "skipped"]


class Node(CamelModel):
    id: str = Field(min_length=1, max_length=128)
    agent_id: str = Field(min_length=1, max_length=128)
    prompt: str = Field(description="`{{outputs.ID}}` becomes the answer of the ancestor ID.")
    depends_on: Annotated[list[str], BeforeValidator(lambda given: [] if given is None else given)] = Field(
        default_factory=list
    )


class Graph(CamelModel):
    nodes: list[Node]


class NodeResult(CamelModel):
    status: NodeStatus
    content: str | None = None
    error: str | None = None
    run_id: str | None = None
    thread_id: str | None = None
    usage: Usage | None = None


class WorkflowResult(CamelModel):
    outputs: dict[str, str] | None = Field(None, description="A workflow's answers, by the id of each completed node.")
    node_results: dict[str, NodeResult] | None = None

    def show_results(self, results: dict[str, NodeResult]) -> None:
        self.node_results = results
        self.outputs = {name: each.content or "" for name, each in results.items() if each.status == "completed"}
