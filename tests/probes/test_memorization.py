from itertools import islice

import pytest

from backstory.probes import examples, memorization, puzzles
from tests.probes import models


@pytest.mark.parametrize("people", [2, 3, 5, 8])
def test_an_independent_solver_finds_exactly_the_stated_answer(people):
    for puzzle, changed in islice(puzzles.generate(people, seed=1), 60 // people):
        for each in (puzzle, *changed.values()):
            assert models.reasoner(each.messages) + "." == each.answer


def test_each_perturbation_changes_what_it_names():
    for puzzle, changed in islice(puzzles.generate(4, seed=2), 30):
        solved = {name: models.solutions(each.messages)[0] for name, each in changed.items()}
        [before] = models.solutions(puzzle.messages)
        assert all(each.messages != puzzle.messages for each in changed.values())
        assert solved["statement"] != before != solved["leaf"]
        assert (
            sum(a != b for a, b in zip(puzzle.statements, changed["statement"].statements, strict=True)) == 1
        )
        leaves = [
            [leaf for said in each.statements for leaf in said.leaves] for each in (puzzle, changed["leaf"])
        ]
        assert sum(a != b for a, b in zip(*leaves, strict=True)) == 1
        assert solved["order"] == before
        assert list(solved["names"].values()) == list(before.values())
        assert solved["names"].keys().isdisjoint(before)
        assert all(solved["roles"][name] != role for name, role in before.items())


def test_the_seed_decides_the_puzzles_and_more_of_them_start_the_same():
    assert (
        examples.from_puzzles(9, 3, 5)[:4] == examples.from_puzzles(4, 3, 5) != examples.from_puzzles(4, 3, 6)
    )


def test_a_model_that_reasons_has_no_limem():
    rows = models.figures(memorization.plan(3, 20, puzzles.PERTURBATIONS, 0), models.reasoner)
    assert rows["accuracy", "none"].share == 1
    for name in puzzles.PERTURBATIONS:
        assert (rows["consistency", name].share, rows["LiMem", name].share) == (1, 0)


def test_a_model_that_memorised_some_has_a_limem_equal_to_its_accuracy():
    model = models.memoriser(examples.from_puzzles(12, 5, 0))
    rows = models.figures(memorization.plan(5, 20, puzzles.PERTURBATIONS, 0), model)
    assert rows["accuracy", "none"].share == 0.6
    for name in ("statement", "leaf", "names", "roles"):
        assert (rows["consistency", name].hits, rows["consistency", name].trials) == (0, 12)
        assert rows["LiMem", name].share == 0.6
    assert (rows["consistency", "order"].share, rows["LiMem", "order"].share) == (1, 0)


def test_with_nothing_solved_there_is_no_consistency():
    rows = models.figures(memorization.plan(3, 5, ["leaf"], 0), lambda _: "No idea.")
    assert {key: row.hits for key, row in rows.items()} == {("accuracy", "none"): 0, ("LiMem", "leaf"): 0}


def test_only_a_whole_and_unhedged_conclusion_counts():
    puzzle, changed = next(puzzles.generate(3, 0))
    right, wrong = puzzle.answer.removeprefix("Answer: "), changed["roles"].answer.removeprefix("Answer: ")
    assert puzzle.solved_by(f"Suppose {wrong} That fails.\n**Answer:** {right.upper()}")
    assert puzzle.solved_by(right.replace(" is a ", ": "))
    assert not puzzle.solved_by(f"Answer: {right} Or else {wrong}")
    assert not puzzle.solved_by(right.rpartition(",")[0])
