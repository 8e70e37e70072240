"""Messages that only ask. They resemble a later question more than its answer does, and would take its place."""

import numpy as np

from backstory.arrays import Array
from backstory.classifier.labels import Label
from backstory.recall.index import segment
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE, Index
from backstory.recall.rank.question import Question

_SHARED = 0.5


def repeated(text: str, index: Index) -> Array:
    """By source: whether it is a message of exactly this text."""
    found: Array = (index["digest"] == segment.digest(text)) & (index["kind"] == segment.KINDS["message"])
    return found


def reworded(question: Question, view: View) -> Array:
    """By source: whether it asks what `question` does, in that each has half of the other's terms."""
    index = view.index
    _, sources, _ = index.postings.find(question.terms[question.terms != NONE])
    shared = np.bincount(sources[index["asks"][sources]])
    rows = np.flatnonzero(shared >= max(_SHARED * len(question.words), 1))
    own = np.bincount(index.terms_in(index["first_passage"][rows])[1], minlength=len(rows))
    found = np.zeros(len(index), bool)
    found[rows] = shared[rows] >= _SHARED * own
    found[view.statements.sources[view.statements[Label.FACT] > 0.5]] = False  # It gave a fact away.
    return found
