"""Search quality: nDCG@10 on the Cranfield collection. Usage: python -m bench.cranfield DATA_FOLDER"""

import argparse
import math
import statistics
from collections import defaultdict
from pathlib import Path

from bench._knowledge import load, read_records, serving
from tests.support.knowledge import search, upload_of

DEPTH = 10


def relevant_documents(path: Path) -> dict[int, set[str]]:
    """By the query's position, from 1. Grades 1 to 4 count as relevant, and -1 does not."""
    relevant = defaultdict(set)
    for line in path.read_text().splitlines():
        query, document, grade = line.split()
        if int(grade) > 0:
            relevant[int(query)].add(document)
    return relevant


def ndcg(ranked: list[str], relevant: set[str]) -> float:
    gains = [1 / math.log2(place + 2) for place in range(DEPTH)]
    gained = sum(gain for gain, document in zip(gains, ranked, strict=False) if document in relevant)
    return gained / sum(gains[: len(relevant)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds cranfield/, or that folder itself")
    data = parser.parse_args().data
    folder = data / "cranfield" if (data / "cranfield").is_dir() else data
    relevant = relevant_documents(folder / "cranqrel")
    uploads = [
        upload_of("abstract.txt", record["W"], description=record["T"], externalId=str(number))
        for number, record in enumerate(read_records(folder / "cran.all.1400"), 1)
    ]
    queries = [record["W"] for record in read_records(folder / "cran.qry")]
    for retrieval, embeddings in (("lexical", "off"), ("hybrid", "builtin")):
        with serving(SKERRY_EMBEDDINGS=embeddings) as server:
            base = load(server, uploads)
            scores = []
            for number, query in enumerate(queries, 1):
                results = search(server, base, query, limit=DEPTH)
                assert results["retrieval"] == retrieval, results.get("warning")
                scores.append(ndcg([hit["externalId"] for hit in results["documents"]], relevant[number]))
        error = statistics.stdev(scores) / math.sqrt(len(scores))
        summary = f"{len(uploads)} documents, {len(queries)} queries, standard error {error:.3f}"
        print(f"{retrieval}: nDCG@{DEPTH} {statistics.mean(scores):.4f} ({summary})", flush=True)


if __name__ == "__main__":
    main()
