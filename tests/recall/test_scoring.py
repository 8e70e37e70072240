import random

from benchmarks import scoring

MESSAGE = "".join(random.Random(0).choices("abcdefgh", k=1000))


def test_a_long_message_counts_from_300_characters_in_a_row_wherever_they_start():
    for start in range(701):
        assert scoring.holds(f"» {MESSAGE[start : start + 300]} »", MESSAGE)
        assert not scoring.holds(f"» {MESSAGE[start : start + 299]} »", MESSAGE)


def test_a_short_message_counts_only_whole():
    assert scoring.holds("» user: A heron.", "A heron.\n")
    assert not scoring.holds("» user: A her", "A heron.")
