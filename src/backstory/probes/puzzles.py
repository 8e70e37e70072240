"""Knights and Knaves puzzles that have one solution each, and small changes to them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import NamedTuple

from backstory.records import Json

MOST_PEOPLE = 8
PERTURBATIONS = ("statement", "leaf", "names", "roles", "order")

_NAMES = "Ada Ben Cora Dan Eva Finn Gus Hana Ivan Jade Kim Leo Maya Ned Omar Pia Rosa Sam Tom Vera".split()
_OTHER_NAMES = "Alma Boris Clara Diego Edith Felix Greta Hugo Irene Jonas Karl Lena Milo Nora".split()
# Each form's wording, and its truth as a function of its leaves.
_FORMS = {
    "{}": lambda a: a,
    "it is false that {}": lambda a: not a,
    "{} and {}": lambda a, b: a and b,
    "{} or {}": lambda a, b: a or b,
    "if {} then {}": lambda a, b: b or not a,
    "{} if and only if {}": lambda a, b: a == b,
}
_TRIES = 200

Solution = tuple[bool, ...]
"""For each person, whether they tell the truth."""


class Leaf(NamedTuple):
    person: int
    truthful: bool


class Statement(NamedTuple):
    form: str
    leaves: tuple[Leaf, ...]

    def holds(self, world: Solution) -> bool:
        truths = (world[leaf.person] == leaf.truthful for leaf in self.leaves)
        return bool(_FORMS[self.form](*truths))  # type: ignore[operator]


@dataclass(frozen=True)
class Puzzle:
    names: tuple[str, ...]
    statements: tuple[Statement, ...]
    """One for each person."""
    order: tuple[int, ...]
    """In which the people speak."""
    roles: tuple[str, str] = ("knave", "knight")
    """The words for a liar and for a truth-teller."""

    def solutions(self) -> list[Solution]:
        worlds = product((False, True), repeat=len(self.names))
        return [w for w in worlds if all(said.holds(w) == w[p] for p, said in enumerate(self.statements))]

    @property
    def messages(self) -> list[Json]:
        liar, honest = self.roles
        rules = (
            f"Each person is a {honest}, who tells the truth, or a {liar}, who lies. "
            'End with "Answer:" and "NAME is a ROLE" for each.'
        )
        lines = []
        for person in self.order:
            form, leaves = self.statements[person]
            lines.append(f"{self.names[person]} says: {form.format(*map(self._claim, leaves))}.")
        return [{"role": "system", "content": rules}, {"role": "user", "content": "\n".join(lines)}]

    @property
    def answer(self) -> str:
        [solution] = self.solutions()
        return f"Answer: {', '.join(self._claim(Leaf(p, solution[p])) for p in self.order)}."

    def solved_by(self, reply: str) -> bool:
        """Whether the reply's conclusion gives everyone their role, and nobody both."""
        conclusion = re.split(r"answer\W{0,3}:", reply.lower().replace("*", ""))[-1]
        [solution] = self.solutions()
        return all(
            set(re.findall(rf"\b{name.lower()}(?: is an? |\s*[:=-]\s*)(knight|knave)\b", conclusion))
            == {self.roles[truthful]}
            for name, truthful in zip(self.names, solution, strict=True)
        )

    def _claim(self, leaf: Leaf) -> str:
        return f"{self.names[leaf.person]} is a {self.roles[leaf.truthful]}"


def generate(people: int, seed: int) -> Iterator[tuple[Puzzle, dict[str, Puzzle]]]:
    """Puzzles without end, each with every perturbation. No wording comes twice."""
    random = Random(f"puzzles {people} {seed}")
    seen: set[Puzzle] = set()
    while True:
        statements = tuple(_statement(random, people, speaker) for speaker in range(people))
        puzzle = Puzzle(tuple(random.sample(_NAMES, people)), statements, tuple(range(people)))
        if len(puzzle.solutions()) == 1 and (changed := _perturbed(random, puzzle)):
            family = {puzzle, *changed.values()}
            if seen.isdisjoint(family):
                seen |= family
                yield puzzle, changed


def _statement(random: Random, people: int, speaker: int) -> Statement:
    form = random.choice(list(_FORMS))
    # "I am a knight" says nothing, and "I am a knave" cannot be said.
    about = [person for person in range(people) if person != speaker or form.count("{}") > 1]
    return Statement(
        form, tuple(Leaf(p, random.random() < 0.5) for p in random.sample(about, form.count("{}")))
    )


def _perturbed(random: Random, puzzle: Puzzle) -> dict[str, Puzzle] | None:
    people = len(puzzle.names)
    statement, leaf = (_with_other_solution(random, puzzle, whole) for whole in (True, False))
    if statement is None or leaf is None:
        return None
    order = puzzle.order
    while order == puzzle.order:
        order = tuple(random.sample(order, people))
    return {
        "statement": statement,
        "leaf": leaf,
        "names": replace(puzzle, names=tuple(random.sample(_OTHER_NAMES, people))),
        "roles": replace(puzzle, roles=(puzzle.roles[1], puzzle.roles[0])),
        "order": replace(puzzle, order=order),
    }


def _with_other_solution(random: Random, puzzle: Puzzle, whole: bool) -> Puzzle | None:
    """Change one whole statement or one leaf, so that there is again one solution, and a different one."""
    people, before = len(puzzle.names), puzzle.solutions()
    for _ in range(_TRIES):
        speaker = random.randrange(people)
        if whole:
            said = _statement(random, people, speaker)
        else:
            form, leaves = puzzle.statements[speaker]
            at, new = random.randrange(len(leaves)), Leaf(random.randrange(people), random.random() < 0.5)
            said = Statement(form, (*leaves[:at], new, *leaves[at + 1 :]))
        statements = (*puzzle.statements[:speaker], said, *puzzle.statements[speaker + 1 :])
        changed = replace(puzzle, statements=statements)
        distinct = len({leaf.person for leaf in said.leaves}) == len(said.leaves)
        if distinct and len(after := changed.solutions()) == 1 and after != before:
            return changed
    return None
