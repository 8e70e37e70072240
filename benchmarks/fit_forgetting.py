"""Fits the network that recognises a request to forget, and writes the weights that ship.

python -m benchmarks.fit_forgetting DATA/longmemeval
"""

import argparse
from itertools import islice

import numpy as np

from backstory.classifier import forgetting
from benchmarks import datasets, fit_classifier, labelled, written

HIDDEN = 12
MEMBERS = 4
LEAST_COUNT = 2
HISTORIES = 150
"""Of LongMemEval, whose sentences serve as ordinary chat."""
_REQUEST_WEIGHT = 2


def tagged() -> list[written.Sentence]:
    return [*written.sentences(), *written.sentences("forgetting")]


def examples(longmemeval: str) -> dict[str, bool]:
    """Each sentence, and whether it is a request."""
    histories = [*islice(datasets.load(longmemeval), HISTORIES), *written.histories()]
    ordinary = labelled.sentences_in(chat.messages for history in histories for chat in history.chats)
    return dict.fromkeys(ordinary, False) | {text: tags == {"forget"} for _, tags, text in tagged()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("longmemeval")
    read = [
        (forgetting.features(text), asks) for text, asks in examples(parser.parse_args().longmemeval).items()
    ]
    read = [(names, asks) for names, asks in read if names]
    # A word that only ordinary chat has would be learnt as a topic that nobody asks to forget.
    near = [text for _, tags, text in tagged() if "forget" in tags]
    vocabulary = fit_classifier.frequent(map(forgetting.features, near), LEAST_COUNT)
    rows = [fit_classifier.rows_of(names, vocabulary) for names, _ in read]
    targets = np.array([[asks] for _, asks in read], np.float32)
    weights, no_vectors = 1 + (_REQUEST_WEIGHT - 1) * targets, np.zeros((len(rows), 0), np.float32)
    members = [
        fit_classifier.member(rows, no_vectors, targets, weights, HIDDEN, seed) for seed in range(MEMBERS)
    ]
    tables, _, outputs, biases = zip(*members, strict=True)
    table, scale = fit_classifier.quantised(np.hstack(tables))
    np.savez_compressed(
        forgetting.WEIGHTS,
        vocabulary=np.frombuffer("\n".join(vocabulary).encode(), np.uint8),
        table=table,
        output=np.vstack(outputs).ravel() * scale / MEMBERS,
        bias=np.mean(biases),
    )
    print(f"wrote {forgetting.WEIGHTS}, from {len(rows):,} sentences")


if __name__ == "__main__":
    main()
