"""The words that carry a statement's meaning, for comparing one statement with another."""

import re

import Stemmer

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+(?:'\w+)?")
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|stop(?:ped)?|quit|avoid)\b|n't\b", re.IGNORECASE)
FIRST_PERSON = re.compile(r"\b(?:i|me|my|mine|myself|we|us|our)\b", re.IGNORECASE)
FUNCTION_WORDS = frozenset(
    """a about after again all also always am an and any anymore are as at be because been before being both
    but by can cannot could did do does during each ever every for from had has have he her here him his how
    i if in into is it its just longer me more most much must my never no not now of on only or our out over
    please really she should so some still such than that the their them then there these they this those to
    too up us very was we were what when whenever where which while who why will with would you your""".split()
)


def plain(text: str) -> str:
    """With straight apostrophes, in lower case."""
    return text.replace("’", "'").casefold()


def stems(text: str) -> frozenset[str]:
    words = (word.partition("'")[0] for word in _WORD.findall(plain(text)) if not word.endswith("n't"))
    # A stemmer cannot be shared between threads, and a cache of its words would outlive forgetting.
    stemmer = Stemmer.Stemmer("english", 0)
    return frozenset(stemmer.stemWords([word for word in words if word not in FUNCTION_WORDS]))


def numbers(text: str) -> set[str]:
    return {number.replace(",", "") for number in _NUMBER.findall(text)}


def negated(text: str) -> bool:
    return bool(NEGATION.search(plain(text)))
