"""`skerry eval`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from chalicelib.platform.errors import Invalid

from ._client import connect
from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url


def evaluate(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="An agent's id and its cases, in YAML.")],
    model: Annotated[str | None, typer.Option(help="In place of the agent's.")] = None,
    against: Annotated[int | None, typer.Option(min=1, help="Also try this revision, and compare.")] = None,
    repeat: Annotated[int, typer.Option(min=1, max=100, help="Try each case so often.")] = 1,
    junit: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write the results here, as JUnit XML.")
    ] = None,
    add: Annotated[str | None, typer.Option(metavar="RUN_ID", help="Add this run as a case, and try nothing.")] = None,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Try an agent on cases, as real runs. Exits 1 if one fails."""
    from chalicelib.resources.evals import EvalCase, EvalOptions

    from .. import evaluating
    from ..project.yaml_files import read_yaml

    if add:
        if model or against or repeat > 1 or junit:
            raise Invalid("--add tries nothing, so it takes no --model, --against, --repeat or --junit.")
        with connect(url, data_dir) as client:
            run = f"/runs/{quote(add, safe='')}"
            case = EvalCase.model_validate(client.get(f"{run}/case").json()["case"])
            evaluating.add_case(file, client.get(run).json()["run"]["agentId"], case)
        print(f"Added the case to {file}. Read it for private data, and say under `expect` what a good answer has.")
        return
    given = read_yaml(file, evaluating.EvalFile)
    options = EvalOptions(
        agent_id=given.agent, name=file.name, model=model or None, judge_model=given.judge_model, repeat=repeat
    )
    variants = [options.model_copy(update={"agent_revision": against}), options] if against else [options]
    with connect(url, data_dir) as client:
        *before, now = evaluating.evaluate(client, variants, given.cases)
    print(*evaluating.table(now), *(evaluating.comparison(now, *before) if before else ()), sep="\n")
    if junit:
        evaluating.write_junit(now, junit)
    raise typer.Exit(1 if now.evaluation.failed else 0)


def register(cli: typer.Typer) -> None:
    cli.command("eval")(evaluate)
