"""Routing accuracy on Banking77 with 10 examples a flow, through the HTTP API.

    python -m bench.banking77 DATA

DATA, or DATA/banking77, holds train.csv and test.csv (Casanueva et al., 2020; CC BY 4.0).
The out-of-scope messages are model-written and model-labelled. The router's threshold was chosen with the odd lines of
that file, so only the even lines are counted here.
"""

import argparse
import csv
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench._knowledge import serving
from tests.support.server import ok

EXAMPLES = 10
SEED = 0


def labelled(path: Path) -> list[tuple[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return [(row["text"], row["category"].rstrip("?")) for row in csv.DictReader(file)]


def read_splits(description: str | None) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Reads the training and the test messages from the folder that the command line names."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    data = data / "banking77" if (data / "banking77").is_dir() else data
    if not all((data / name).is_file() for name in ("train.csv", "test.csv")):
        parser.error(f"{data} must hold train.csv and test.csv")
    return labelled(data / "train.csv"), labelled(data / "test.csv")


def examples_from(training: list[tuple[str, str]]) -> dict[str, list[str]]:
    by_intent, draw = defaultdict(list), random.Random(SEED)
    for text, intent in training:
        by_intent[intent].append(text)
    return {intent: draw.sample(texts, EXAMPLES) for intent, texts in sorted(by_intent.items())}


def assistant_from(training: list[tuple[str, str]]) -> dict[str, object]:
    actions = [{"type": "message", "text": "Routed."}]
    flows = [{"id": intent, "examples": texts, "actions": actions} for intent, texts in examples_from(training).items()]
    return {"classifierModel": "embeddings", "flows": flows, "defaultActions": actions}


def main() -> None:
    training, test = read_splits(__doc__)
    unrelated = Path(__file__).with_name("out_of_scope.txt").read_text(encoding="utf-8").splitlines()[1::2]

    with serving(SKERRY_EMBEDDINGS="builtin") as server, ThreadPoolExecutor(4) as pool:
        ok(server.api.post("/agents", json={"id": "bank", "assistant": assistant_from(training)}), 201)

        def flow_for(text: str) -> str | None:
            flow_id: str | None = server.ask(text, agentId="bank")["route"].get("flowId")
            return flow_id

        if flow_for(test[0][0]) is None and "no embeddings" in server.log():
            raise SystemExit(server.log())
        picked = list(pool.map(flow_for, [text for text, _ in test]))
        strays = list(pool.map(flow_for, unrelated))

    right = sum(flow == intent for flow, (_, intent) in zip(picked, test, strict=True))
    print(
        f"Accuracy: {right / len(test):.1%} ({right} of {len(test)}; {picked.count(None)} abstentions count as wrong)"
    )
    print(f"Out of scope, sent to the default: {strays.count(None)} of {len(strays)}")


if __name__ == "__main__":
    main()
