"""Fits the sentence classifier, and writes the weights that ship.

    python -m benchmarks.fit_classifier DATA/longmemeval --vectors v.npz [--validate]

With `--validate` it writes nothing, and reports on each batch of sentences with weights that never saw it.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from backstory.arrays import Array, units
from backstory.classifier import network
from backstory.classifier.features import features
from backstory.classifier.labels import Label
from backstory.classifier.network import Classifier
from benchmarks import datasets, fit_pairs, labelled
from benchmarks.labelled import Example
from benchmarks.scoring import Table
from benchmarks.vectors import CachedModel

HIDDEN = 56
MEMBERS = 2
"""Networks fitted from different starts, and averaged: side by side, they are one wider layer."""
EPOCHS = 12
BATCH = 64
RATE = 0.07
DROPOUT = 0.4
WITHOUT_VECTOR = 0.5
"""The share of steps on which a sentence has no vector, so that one network serves with a model and without."""
LEAST_COUNT = 5
RUN_ONS = 6000
UNLABELLED = 4000
JUMBLES = 400
FOLDS = 4
_VECTOR_GAIN = 6.0  # A unit vector's components are small beside the features' ones.


def fit(examples: Sequence[Example], vectors: Array) -> Classifier:
    found = [features(example.text) for example in examples]
    vocabulary = frequent(found, LEAST_COUNT)
    rows = [rows_of(names, vocabulary) for names in found]
    meanings = np.column_stack([units(vectors) * _VECTOR_GAIN, vectors.any(axis=1)]).astype(np.float32)
    targets = np.array([example.targets for example in examples])
    weights = np.array([example.weights for example in examples], np.float32)
    members = [member(rows, meanings, targets, weights, HIDDEN, seed) for seed in range(MEMBERS)]
    tables, meaning, output, bias = zip(*members, strict=True)
    gains = np.append(np.full(vectors.shape[1], _VECTOR_GAIN), 1)
    return Classifier(
        vocabulary,
        *quantised(np.hstack(tables)),
        (np.hstack(meaning) * gains[:, None]).astype(np.float32),
        np.vstack(output) / MEMBERS,
        np.mean(bias, axis=0),
        *(np.zeros(0), np.zeros(0), ""),
    )


def frequent(found: Iterable[set[str]], least: int) -> dict[str, int]:
    """A row for each feature that so many sentences have."""
    counts = Counter(name for names in found for name in names)
    return {name: row for row, name in enumerate(sorted(n for n in counts if counts[n] >= least))}


def rows_of(names: set[str], vocabulary: dict[str, int]) -> Array:
    return np.array(sorted(vocabulary[name] for name in names if name in vocabulary))


def quantised(table: Array) -> tuple[Array, float]:
    """As whole numbers, and their step."""
    scale = float(np.abs(table).max()) / 63
    return np.rint(table / scale).astype(np.int8), scale


def member(
    rows: list[Array], meanings: Array, targets: Array, weights: Array, width: int, seed: int
) -> list[Array]:
    """Adagrad on the cross-entropy of the known labels, touching only the rows of the features in a batch."""
    random = np.random.default_rng(seed)
    size, labels = int(np.concatenate(rows).max()) + 1, targets.shape[1]
    shapes = {(size, width): 0.01, (meanings.shape[1], width): 0.03, (width, labels): 0.1, (labels,): 0}
    parameters = [random.normal(0, spread, shape).astype(np.float32) for shape, spread in shapes.items()]
    squares = [np.full_like(parameter, 0.1) for parameter in parameters]
    table, meaning, output, bias = parameters
    bias -= 2

    def kept(*shape: int, share: float = DROPOUT) -> Array:
        return (random.random(shape, np.float32) > share) / np.float32(1 - share)

    for epoch in range(EPOCHS):
        for batch in np.array_split(random.permutation(len(rows)), len(rows) // BATCH):
            used, columns = np.unique(np.concatenate([rows[n] for n in batch]), return_inverse=True)
            words = np.zeros((len(batch), len(used)), np.float32)
            words[np.arange(len(batch)).repeat([len(rows[n]) for n in batch]), columns] = kept(len(columns))
            given = meanings[batch] * kept(len(batch), meanings.shape[1], share=DROPOUT / 2)
            given *= random.random((len(batch), 1)) > WITHOUT_VECTOR
            hidden = words @ table[used] + given @ meaning
            gates = (hidden > 0) * kept(*hidden.shape, share=DROPOUT / 2)
            odds = ((hidden * gates) @ output + bias).clip(-30, 30)
            error = (1 / (1 + np.exp(-odds)) - targets[batch]) * weights[batch]
            inner = error @ output.T * gates
            slopes = (words.T @ inner, given.T @ inner, (hidden * gates).T @ error, error.sum(axis=0))
            for parameter, square, slope, part in zip(
                parameters, squares, slopes, (used, ..., ..., ...), strict=True
            ):
                square[part] += slope**2
                parameter[part] -= RATE * (1 - epoch / EPOCHS / 2) * slope / np.sqrt(square[part])
    return parameters


def with_pairs(classifier: Classifier, model: CachedModel) -> Classifier:
    changes = fit_pairs.changes(classifier, model)
    return replace(classifier, needs=fit_pairs.needs(model), changes=changes, model=model.recipe)


def save(classifier: Classifier) -> None:
    np.savez_compressed(
        network.WEIGHTS,
        vocabulary=np.frombuffer("\n".join(classifier.vocabulary).encode(), np.uint8),
        table=classifier.table,
        scale=classifier.scale,
        **{name: getattr(classifier, name).astype(np.float16) for name in network.FLOATS},
        model=classifier.model,
    )
    print(f"wrote {network.WEIGHTS}")


def validate(examples: Sequence[Example], vectors: Array, batches: Sequence[str]) -> None:
    table = Table("label", "reading")
    for fold in range(FOLDS):
        held = np.isin([example.batch for example in examples], batches[fold::FOLDS])
        classifier = fit(
            [example for example, out in zip(examples, held, strict=True) if not out], vectors[~held]
        )
        tested = [n for n in np.flatnonzero(held) if examples[n].kind != "run-on"]
        texts = [examples[n].text for n in tested]
        for reading, found in (
            ("words", classifier(texts)),
            ("with vectors", classifier(texts, vectors[tested])),
        ):
            for example, probabilities in zip((examples[n] for n in tested), found, strict=True):
                for label in (label for label in Label if example.weights[label] >= 1):
                    figure = "found" if example.targets[label] >= 0.5 else "false"
                    if label is Label.RULE and example.kind == "near":
                        figure = "false among near misses"
                    table.add((label.name.lower(), reading), {figure: probabilities[label] > 0.5})
    table.show()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("longmemeval", help="LongMemEval, whose sentences serve as ordinary chat")
    parser.add_argument("--vectors", type=Path, help="a file in which to keep sentence vectors between runs")
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    sentences = list(labelled.of_sentences())
    examples = [*sentences, *labelled.run_ons(sentences, RUN_ONS), *labelled.of_pairs(), *labelled.of_lives()]
    examples += labelled.of_histories(islice(datasets.load(options.longmemeval), 20), UNLABELLED)
    examples += [
        *labelled.unnamed(examples),
        *labelled.with_questions(sentences),
        *labelled.jumbles(sentences, JUMBLES),
    ]
    examples += labelled.of_written_histories()
    model = CachedModel(options.vectors)
    vectors = model.sentences([example.text for example in examples])
    if options.validate:
        validate(examples, vectors, sorted({example.batch for example in sentences}))
    else:
        save(with_pairs(fit(examples, vectors), model))
    model.save()


if __name__ == "__main__":
    main()
