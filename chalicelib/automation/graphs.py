"""What can be wrong with a workflow's graph."""

from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from chalicelib.automation.prompts import prompt_problem
from chalicelib.platform.errors import Invalid, Problem, TooLarge
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.scope import Scope
from chalicelib.resources.templates import PLACEHOLDER
from chalicelib.resources.workflows import Graph, Node

MAX_NODES = 500
MAX_PROBLEMS = 100
OUTPUTS = "outputs."


def in_order(graph: Graph) -> list[Node]:
    """Each node after those that it depends on."""
    nodes = {node.id: node for node in graph.nodes}
    order = TopologicalSorter({node.id: node.depends_on for node in graph.nodes}).static_order()
    return [nodes[node_id] for node_id in order if node_id in nodes]


def outputs_named(node: Node) -> list[str]:
    names = dict.fromkeys(PLACEHOLDER.findall(node.prompt))
    return [name.removeprefix(OUTPUTS) for name in names if name.startswith(OUTPUTS)]


async def graph_problems(scope: Scope, graph: Graph) -> list[str]:
    if len(graph.nodes) > MAX_NODES:
        raise TooLarge(f"The workflow has {len(graph.nodes)} nodes, more than the limit of {MAX_NODES}.")
    if any(len(node.depends_on) > MAX_NODES for node in graph.nodes):
        raise TooLarge(f"A node's dependsOn is longer than the limit of {MAX_NODES}.")
    unknown = {name for name in {node.agent_id for node in graph.nodes} if not await AGENTS.find(scope, name)}
    return list(islice(problems_in(graph, unknown), MAX_PROBLEMS))


async def require_valid(scope: Scope, graph: Graph) -> None:
    if problems := await graph_problems(scope, graph):
        details = [Problem("graph", problem) for problem in problems]
        raise Invalid(f"graph: {' '.join(problems[:3])}", code="invalid_graph", details=details)


def problems_in(graph: Graph, unknown_agents: set[str]) -> Iterator[str]:
    if not graph.nodes:
        yield "The graph has no nodes."
    uses = Counter(node.id for node in graph.nodes)
    yield from (f"Duplicate node id {node_id!r}." for node_id, count in uses.items() if count > 1)
    for node in graph.nodes:
        if PLACEHOLDER.findall("{{" + node.id + "}}") != [node.id]:
            yield f"The node id {node.id!r} has a brace or stray white space, so no placeholder could name it."
        if node.agent_id in unknown_agents:
            yield f"Node {node.id!r} names the unknown agent {node.agent_id!r}."
        if prompt_problem(node.prompt):
            yield f"Node {node.id!r} has a blank prompt."
        for missing in (name for name in dict.fromkeys(node.depends_on) if name not in uses):
            yield f"Node {node.id!r} depends on the missing node {missing[:200]!r}."
    try:
        yield from _stray_placeholders(in_order(graph))
    except CycleError as error:
        yield f"The graph has a cycle: {' -> '.join(error.args[1])}."


def _stray_placeholders(ordered: list[Node]) -> Iterator[str]:
    bit = {node.id: 1 << place for place, node in enumerate(ordered)}
    ancestors = dict.fromkeys(bit, 0)
    for node in ordered:
        for parent in bit.keys() & node.depends_on:
            ancestors[node.id] |= bit[parent] | ancestors[parent]
        for name in outputs_named(node):
            if not ancestors[node.id] & bit.get(name, 0):
                yield f"Node {node.id!r} uses {{{{outputs.{name[:200]}}}}}, but {name[:200]!r} is not its ancestor."
