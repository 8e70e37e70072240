"""Checks on what the classifier takes for a request to forget, or to lift a rule. It often misses the sense."""

import re

from backstory.text import words

_OF_MEMORY = re.compile(
    r"\b(?:forg[eo]t|remember|unlearn|retain|vergiss|olvid|oubli|esque|off the record)"
    r"|\b(?:your|ur|my) (?:\w+ )?(?:memor|notes|records|profile|context)"
    r"|\b(?:saved|stored) (?:info|data|details)"
    r"|\bi(?:'ve)? (?:\w+ ){0,2}(?:told|said|mentioned|shared)\b"
    r"|\b(?:you|u)(?:'ve)? (?:\w+ )?(?:know|have|hold|keep|saved|stored|noted|learned)\b"
    r"|\b(?:our|this|that|the) (?:chat|convo|conversation)"
)
_OF_A_TEXT = re.compile(
    r"\b(?:from|out of) (?:(?:the|this|that|these|my|our) (?!other |memory|record\b)|readme|\S+[./_]\w)"
    r"|\bin (?:the|this|that|my|our) (?:\w+ )?"
    r"(?:readme|doc(?:ument)?|file|code|log|draft|e-?mail|letter|essay|report)s?\b"
    r"|\b(?:you|u) (?:just )?(?:wrote|added|put|drafted|generated)\b"
)

# "Why not forget it", "won't you forget it" and "no forget it" all ask for just that.
_NOT = r"(?<!why )\b(?:not|never|cannot|no need|don'?t|(?:did|ca|wo|must|need|should|would)n'?t(?! you| u\b))"
_REMOVING = re.compile(
    rf"(?P<negated>{_NOT}(?: (?:want|need|like|have|you|u|ya|to|ever|even|please|pls|dare|go|and))* )?"
    r"\b(?:(?:forget|erase|delete|remove|wipe|scrub|scrap|scratch|purge|clear|drop|disregard|ignore|unlearn|discard|"
    r"un.?remember|lose|strike|cancel|lift|take back|get rid|throw)\b(?: or )?)+"
)
_NOT_KEEPING = re.compile(rf"(?<!you )(?:{_NOT}|\bstop) (?:remember|keep|sav|stor|retain)(?:e|ing)?\b")
_KEEPING = re.compile(
    r"\b(?:remember|memori[sz]e|keep|save|retain|bear|add .{1,60} to (?:your|ur)|follow|obey|stick|"
    r"(?<!the )(?<!that )(?<!this )(?<!your )(?<!my )(?:store|note))\b"
)
_NOT_FORGETTING = re.compile(
    r"\b(?:no (?:te )?olvid|n'oubli|n[aã]o (?:se )?esque|vergiss (?:\w+ ){0,2}nicht)"
)
_WISHES = "pretend|wish|rather|prefer|hope|appreciate|if|as though|make sure|act like|pretend like|d like"
REPROACH = re.compile(
    "".join(f"(?<!{wish} )(?<!{wish} that )" for wish in _WISHES.split("|"))
    + r"\b(?:you|u|youre|ur)(?:'re|'ve)? (?:(?:are|r|have|keep|kept|just|already|always|still|seem|to|\w+ly) ){0,3}"
    r"(?:forgot(?:ten)?|forgetting|ignored|ignoring|dropped|broke(?:n)?|breaking|not following)\b"
    r"|\b(?:did|why (?:do|would)|how (?:can|could|dare)) (?:you|u) (?:\w+ )?(?:forget|ignore|drop)\b"
    r"|\b(?:stop|quit) (?:forgetting|ignoring)\b"
)
_ONE_CLAUSE = r"(?!.*(?:;|,\D))"  # The comma of 4,000 ends none.
_NOT_KNOWING = re.compile(
    r"(?:i|we|he|she|they|you|u|my \w+) (?:\w+ly |just |still )?(?:(?:do|does|did|ca)n'?t|do not|never) (?:even )?"
    r"(?:know|remember|recall)\b" + _ONE_CLAUSE
)
_FORGETFUL = re.compile(
    r"(?:(?!you\b|u\b)[\w']+ ){1,4}(?:forgot|forgets|ha(?:s|ve|d) forgotten|keeps? forgetting)\b"
    + _ONE_CLAUSE
)
_AGAINST = re.compile(
    rf"{_NOT}|n't\b|\b(?:no|stop|quit|avoid|refrain|undo|without|pretend|off|out|away|private|secret|the rest|"
    r"between us|to yourself)\b"
)


def is_request(text: str, *, at_work: bool) -> bool:
    said = words.plain(text)
    return _is_about_memory(said, at_work) and not (_is_remark(said) or asks_to_keep(said))


def _is_remark(said: str) -> bool:
    """Whether it only says that somebody does not know, or has forgotten."""
    remarks = _NOT_KNOWING.match(said) or (_FORGETFUL.match(said) and not _NOT_KEEPING.search(said))
    return bool(remarks) and not _REMOVING.search(said)


def _is_about_memory(said: str, at_work: bool) -> bool:
    """Not "remove the part about X from the letter", which is an edit. At work, most things are."""
    edit = at_work or _OF_A_TEXT.search(said)
    return bool(_OF_MEMORY.search(said)) or not edit


def asks_to_keep(said: str) -> bool:
    """As "remember what I said about X", "don't forget it" and "you forgot it" do. `said` is in lower case."""
    rest, reproaches = REPROACH.subn("", said)
    if removals := list(_REMOVING.finditer(rest)):
        return all(removal["negated"] for removal in removals) and not _NOT_KEEPING.search(said)
    return bool(
        reproaches or _NOT_FORGETTING.search(said) or (_KEEPING.search(said) and not _AGAINST.search(said))
    )
