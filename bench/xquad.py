"""Search within and across languages: first hits on XQuAD. Usage: python -m bench.xquad DATA_FOLDER"""

import argparse
import json
import math
import time
from pathlib import Path
from typing import NamedTuple

from bench._knowledge import load, serving
from tests.support.knowledge import search, upload_of
from tests.support.server import Server

QUESTIONS_BY_DOCUMENTS = {"en": ("es", "ru"), "es": ("es",), "ru": ("ru",)}


class Paragraph(NamedTuple):
    text: str
    questions: list[str]


def read_paragraphs(folder: Path, language: str) -> list[Paragraph]:
    """Every language has the same paragraphs and questions, in the same order."""
    articles = json.loads((folder / f"xquad.{language}.json").read_bytes())["data"]
    return [
        Paragraph(paragraph["context"], [entry["question"] for entry in paragraph["qas"]])
        for article in articles
        for paragraph in article["paragraphs"]
    ]


def first_is(server: Server, base: str, question: str, number: int) -> bool:
    results = search(server, base, question, limit=1)
    assert results["retrieval"] == "hybrid", results.get("warning")
    return [hit["externalId"] for hit in results["documents"]] == [str(number)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds xquad/, or that folder itself")
    parser.add_argument("--tuning", action="store_true", help="ask the half on which settings are chosen")
    parser.add_argument("--documents", nargs="+", choices=QUESTIONS_BY_DOCUMENTS, default=QUESTIONS_BY_DOCUMENTS)
    options = parser.parse_args()
    folder = options.data / "xquad" if (options.data / "xquad").is_dir() else options.data
    with serving(SKERRY_EMBEDDINGS="builtin") as server:
        for written in options.documents:
            paragraphs = enumerate(read_paragraphs(folder, written))
            uploads = [upload_of("text.txt", one.text, externalId=str(number)) for number, one in paragraphs]
            base = load(server, uploads, **({"embeddings": "multilingual"} if written == "en" else {}))
            while search(server, base, "?")["retrieval"] != "hybrid":  # the model may still be on its way
                time.sleep(5)
            for language in QUESTIONS_BY_DOCUMENTS[written]:
                half = list(enumerate(read_paragraphs(folder, language)))[0 if options.tuning else 1 :: 2]
                right = [first_is(server, base, question, number) for number, one in half for question in one.questions]
                share = sum(right) / len(right)
                summary = f"{len(right)} questions, standard error {math.sqrt(share * (1 - share) / len(right)):.3f}"
                print(f"{written} documents, {language} questions: first hit {share:.3f} ({summary})", flush=True)


if __name__ == "__main__":
    main()
