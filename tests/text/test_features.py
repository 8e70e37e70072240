"""What the classifier reads of a sentence. Its weights were fitted on exactly these names."""

import pytest

from backstory.classifier.features import Features, features


def test_a_sentence_has_its_words_their_ends_its_pairs_and_its_grammar():
    assert features("Pls don't, Jared?") == {
        *("#3", "^", "please", "dont", "jared", "?", "$"),
        *("dont-", "jare-", "-red"),
        *("^ please", "please dont", "dont jared", "jared ?", "? $"),
        *("^ please dont", "please dont _ed", "dont _ed ?", "_ed ? $"),
    }


@pytest.mark.parametrize("ending", ["", ";", " 👍"])
def test_words_are_the_same_in_plain_text_and_beside_other_marks(ending):
    assert features(f"Well-known, isn’t it?!Yes.{ending}") == features("well known isnt it ? yes")


def test_working_words_out_in_advance_changes_nothing():
    sentence = "u walked 2024 miles anytime"
    assert Features(str, sentence.split())(sentence) == features(sentence)
