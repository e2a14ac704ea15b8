"""What the embeddings router gains and loses by abstaining, at several thresholds of confidence.

    python -m bench.abstention DATA

DATA is as for `bench.banking77`. Each message is embedded once, with the built-in model, and given to the router's own
fit. A cell has the share of covered messages that are routed right, and then the share of the others that get no flow.
"""

import asyncio
import random
from collections.abc import Mapping, Sequence

import numpy as np

from bench.banking77 import SEED, examples_from, read_splits
from chalicelib.assistant.embeddings import Fit
from chalicelib.knowledge.embedder import Vectors
from chalicelib.resources.assistants import CONFIDENCE, Thresholds
from skerry.local.builtin.embeddings import BuiltinEmbedder, EnglishEncoder

CONFIDENCES = (0, 0.24, CONFIDENCE, 0.32, 0.36)
DRAWS = 30
Flows = Mapping[str, Sequence[str]]


def measure(
    assistants: Sequence[Flows], test: Sequence[tuple[str, str]], vectors: Mapping[str, Vectors], confidence: float
) -> str:
    thresholds, right, offered, abstained = Thresholds(confidence=confidence), [], [], []
    for flows in assistants:
        names = list(flows)
        labels = [label for label, texts in enumerate(flows.values()) for _ in texts]
        fit = Fit.of(np.stack([vectors[text] for texts in flows.values() for text in texts]), labels)
        for text, intent in test:
            label, likely = fit.predict(vectors[text], thresholds)
            if intent not in flows:
                abstained.append(label is None)
                continue
            right.append(label == names.index(intent))
            offered.append(names.index(intent) in likely)
    return f"{np.mean(right):.1%} (+{np.mean(offered):.1%} as a button), {np.mean(abstained):.1%}"


def far_apart(examples: Flows, vectors: Mapping[str, Vectors], first: str, count: int) -> list[str]:
    """Starts from one intent, and keeps adding the one that is least like any so far."""
    centres = {intent: np.mean([vectors[text] for text in texts], axis=0) for intent, texts in examples.items()}
    centres = {intent: centre / np.linalg.norm(centre) for intent, centre in centres.items()}
    chosen = [first]
    while len(chosen) < count:
        chosen.append(min(centres, key=lambda intent: max(float(centres[intent] @ centres[one]) for one in chosen)))
    return chosen


def report(examples: Flows, test: Sequence[tuple[str, str]], vectors: Mapping[str, Vectors]) -> None:
    intents, draw = sorted(examples), random.Random(SEED)

    def flows(chosen: Sequence[str], size: int) -> Flows:
        return {intent: examples[intent][:size] for intent in chosen}

    kinds = {
        "Every fourth intent left out": [flows([name for at, name in enumerate(intents) if at % 4 != 3], 10)],
        "3 flows of 3 examples": [flows(draw.sample(intents, 3), 3) for _ in range(DRAWS)],
        "3 flows of 1 example": [flows(draw.sample(intents, 3), 1) for _ in range(DRAWS)],
        "5 far apart, of 3 examples": [
            flows(far_apart(examples, vectors, first, 5), 3) for first in draw.sample(intents, DRAWS)
        ],
    }
    for kind, assistants in kinds.items():
        print(kind)
        for confidence in CONFIDENCES:
            print(f"  {confidence:.2f}: {measure(assistants, test, vectors, confidence)}", flush=True)


def main() -> None:
    training, test = read_splits(__doc__)
    examples = examples_from(training)
    texts = list({text for some in examples.values() for text in some} | {text for text, _ in test})
    vectors = asyncio.run(BuiltinEmbedder(EnglishEncoder, print).embed(texts))
    report(examples, test, dict(zip(texts, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True)))


if __name__ == "__main__":
    main()
