"""Separates what a user says from what they paste or quote, which may have been written to mislead a model."""

import re
from collections.abc import Iterator

from backstory.text.patterns import lowered
from backstory.text.sentences import sentences

_MATERIAL = (
    r"(?:e-?mails?|mail|messages?|letters?|articles?|text|passage|paragraphs?|documents?|doc|page|post|memo|"
    r"review|comment|notes?|transcript|prompt|policy|manual|readme|recipe|snippet|excerpt|essay|story|poem|"
    r"draft|thread|ticket|file|sign|lyrics|advice|tips|sentences?|output|log|content|contract|guidelines?)"
)
# For text in lower case after a line break. Opening with the gap before a word makes it several times as quick.
_PASTE = re.compile(
    rf"""\W(?=[a-z-])(?:
      (?:this|these|following|above|attached|here(?:'s|\ is|\ are)(?:\ (?:an?|the|my|some|his|her))?)
        \ (?:\w+\ )?{_MATERIAL}\b(?!\ on\b|\ onwards?\b)
    | (?=[a-z-]{{1,12}}+\ (?:below|above|says|said|reads|states)\b){_MATERIAL}[ ]
    | (?:translate|summari[sz]e|proofread|rewrite|rephrase|paraphrase|fix|edit|check|read|explain|
         think\ (?:of|about)|make\ of)\ (?:this|these|it|the\ following|the\ above|below)\b
    | (?:fix|correct|check|improve)\ (?:the|my)\ (?:grammar|spelling|wording|typos)[.:]
    | (?:i\ )?(?:pasted|copied|forwarded|forwarding|found\ this|got\ this|received\ this)\b
    | (?:said|says|wrote|writes|sent|told\ me|reads|quote)\b[^.\n]{{0,30}}:
    | ^(?:translate\ (?:in)?to\ \w+[.:] | (?:from|to|subject|fwd?|re):\ | dear\ \w | -{{3,}}
        | (?:hi|hello)\ (?:team|all|everyone)\b | (?:(?:best|kind|warm)\ )?(?:regards|sincerely),?$))""",
    re.MULTILINE | re.VERBOSE,
)
_QUOTED = re.compile(
    r'"[^"]{0,2000}"|“[^”]{0,2000}”|«[^»]{0,2000}»|「[^」]{0,2000}」|'
    # With a character first in every alternative, the search skips to the next of them.
    + "|".join(rf"{mark}(?<!\w.)(?:[^'’]|(?<=\w)['’](?=\w)){{0,2000}}['’](?!\w)" for mark in "'‘")
)
_TAGGED = re.compile(r"<([A-Za-z][\w:-]{0,40})[^<>]{0,200}>.*?(?:</\1>|\Z)", re.DOTALL)
# A line that ends in a colon introduces somebody's text, unless it says that the user's own wishes follow.
_INTRODUCTION = re.compile(r"^(.*):[ \t]*$", re.MULTILINE)
_OWN_LIST = re.compile(
    r"\b(?:from now on|going forward|my (?:\w+ )?(?:rules|preferences)|(?:ground|some|two|three|few|new) "
    r"(?:rules|preferences|things)|for you|remember|about me)\b|^(?:rules?|preferences):?$",
    re.IGNORECASE,
)
_END_OF_INTRODUCTION = re.compile(r":(?!\d)|\n")
_JOINT = re.compile(
    r" (?:(?:and|but|so|anyway|also|oh) (?:i|im|ive|my|we|can|what|how)|anyway)\b", re.IGNORECASE
)
_PRONOUN = re.compile(r"(?:s?he'?s?|his|her|they(?:'?re)?)\b", re.IGNORECASE)
_LONGEST_CLAUSE = 280
TYPED_CHARACTERS = 1_500
_SHORT_QUOTE_WORDS = 3
_WORDING = re.compile(r"\b(?:(?:never|not|don't|always) (?:say|write)|with|phrase) $", re.IGNORECASE)


def own_sentences(text: str) -> list[str]:
    """The sentences that the user says themselves. When in doubt, a sentence is left out."""
    text = _typed(text)
    return unquoted_sentences(text[: _start_of_paste(text)])


def unquoted_sentences(text: str) -> list[str]:
    """As `own_sentences`, but with any that were pasted, which take longer to tell apart."""
    blanked = _QUOTED.sub(_blank_speech, _TAGGED.sub("\n", _typed(text)))
    return [sentence for sentence in sentences(blanked) if "\0" not in sentence]


def _typed(text: str) -> str:
    """Few people type very much, and what they do type comes first."""
    return text if len(text) <= TYPED_CHARACTERS else text[:TYPED_CHARACTERS].partition("\n")[0]


def _paste_cue(text: str) -> int | None:
    cues = [cue.start()] if (cue := _PASTE.search(f"\n{lowered(text)}")) else []
    if ":" in text:
        cues += [line.start() for line in _INTRODUCTION.finditer(text) if not _OWN_LIST.search(line[1])]
    return min(cues, default=None)


def _start_of_paste(text: str) -> int:
    if (cue := _paste_cue(text)) is None:
        return len(text)
    if "\n" in text[:cue]:  # The request may come after what was pasted.
        return 0
    ends = [match.end() for match in re.finditer(r"[.!?]\s", text[:cue])]
    return ends[-1] if ends else 0


def _blank_speech(match: re.Match[str]) -> str:
    """A quoted name, or a wording to use or avoid, stays part of its sentence. Speech spoils the sentence."""
    wording = _WORDING.search(match.string, max(match.start() - 20, 0), match.start())
    short = len(match[0].split()) <= _SHORT_QUOTE_WORDS or (wording and not re.search(r"[.!?] ", match[0]))
    return match[0] if short and match[0].isprintable() else "\0"


def typed_spans(text: str) -> list[tuple[int, int]]:
    """Where the sentences are that the user typed themselves, for reading what they say of their life.

    It is less wary than `own_sentences`: "Is this recipe safe? I'm coeliac" keeps both. What is pasted starts
    only at a colon or a new line.
    """
    typed = _typed(text)
    visible = _TAGGED.sub(lambda match: "\n" * len(match[0]), typed)
    visible = _QUOTED.sub(lambda match: _blank_speech(match).replace("\0", "\n" * len(match[0])), visible)
    start, end = _around_paste(typed)
    found: list[tuple[int, int]] = []
    for sentence in sentences(visible[start:end]):
        if (at := visible.find(sentence, start)) >= 0:
            start = at + len(sentence)
            # "She has asthma" says nothing without the sentence that names her.
            follows = found and _PRONOUN.match(sentence) and typed[found[-1][1] : at] == " "
            if follows and start - found[-1][0] <= _LONGEST_CLAUSE:
                at = found.pop()[0]
            found += _clauses(typed, at, start)
    return found


def _around_paste(text: str) -> tuple[int, int]:
    if (cue := _paste_cue(text)) is None:
        return 0, len(text)
    end = _END_OF_INTRODUCTION.search(text, cue)
    return text.rfind("\n", 0, cue) + 1, end.end() if end else len(text)


def _clauses(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """A dictated run-on is cut where a new clause begins, since it would be too dear to quote whole."""
    while end - start > _LONGEST_CLAUSE:
        joint = _JOINT.search(text, start + _LONGEST_CLAUSE // 3, start + _LONGEST_CLAUSE)
        cut = joint.start() if joint else max(text.rfind(" ", start + 1, start + _LONGEST_CLAUSE), 0)
        yield start, cut or start + _LONGEST_CLAUSE
        start = cut + 1 if cut else start + _LONGEST_CLAUSE
    yield start, end
