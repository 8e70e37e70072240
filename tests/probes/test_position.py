from backstory.probes import position
from tests.probes import models


def test_a_model_blind_to_the_middle_shows_a_trough():
    rows = models.figures(position.plan([300, 900], 5, 4, 0), models.blind_to_the_middle)
    for length in ("300", "900"):
        assert [rows[length, depth].share for depth in ("0%", "25%", "50%", "75%", "100%")] == [1, 0, 0, 0, 1]


def test_contexts_have_their_length_and_the_estimate_holds():
    plan = position.plan([2000], 3, 2, 0)
    rows = models.figures(plan, lambda _: "").values()
    assert all(1970 < row.tokens <= 2000 for row in rows)
    assert (plan.trials, plan.tokens) == (sum(row.trials for row in rows), 12_000)


def test_repeating_the_whole_context_finds_nothing():
    assert not any(row.hits for row in models.figures(position.plan([200], 3, 3, 0), models.text_of).values())
