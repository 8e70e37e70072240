"""Recognises a standing instruction, or the lifting of one, in a sentence that the user says.

A false rule follows the user into every request, while a missed one can still be recalled or pinned by hand.
So a sentence must both tell the assistant to do something and show that it is meant to last.
"""

import re
from typing import NamedTuple

from backstory.notes import words
from backstory.notes.voice import TYPED_CHARACTERS, own_sentences

_MOST_CHARACTERS = 400

_VERBS = """abbreviate add address answer apologise apologize append apply ask assume attach avoid back base begin
bold book break bring calculate call capitalise capitalize cc change check choose cite clarify close comment
commit compare confirm consider convert copy correct create default define delete deploy describe disclose
discuss display do document double-check draft drop edit email emphasise emphasize end ensure escape exclude
execute explain export express factor favor favour finish flag follow force-push format generate give greet
guess highlight include indent inform insert install invent keep label lead leave lecture let limit link list
log look make mark mention merge modify name note notify number offer omit open order output overwrite pick
point prefer prefix present print prioritise prioritize produce propose provide publish push put quote rank
rebase recommend refer reference remind remove rename repeat rephrase reply report respond return reveal
rewrite round run save say schedule search send separate set share show sign skip sort speak specify spell
start state stay stick store structure suggest summarise summarize tag talk tell test touch translate treat
type update use validate verify wait walk warn wrap write""".split()
_VERB = rf"(?:{'|'.join(_VERBS)}|be (?:more |less )?(?:brief|concise|direct|formal|blunt|terse|polite|specific))\b"
_REPLIES = r"(?:answers|replies|responses|explanations|messages|summaries|examples)"

_FILLER = re.compile(
    r"(?:(?:ok(?:ay)?|also|and|but|oh|so|now|actually|hey|hi|well|right|thanks|btw|by the way|one more thing|"
    r"new rule|rule|remember|important|note|just|please|pls|kindly)\b[\s,:;!—–-]*)*"
)
_LASTING = re.compile(
    r"\b(?:from (?:now|here|today|this point) on(?:wards?)?|(?:going|moving) forward|henceforth|by default|"
    r"at all times|as a rule|until (?:further notice|i say otherwise)|in future(?=\W*$)|"
    r"in (?:all|every|any) (?:of )?(?:your |our |future )*"
    r"(?:answers?|repl(?:y|ies)|responses?|chats?|conversations?))\b"
    r"|^\W*(?:please,? )?in (?:the )?future\b"
)
_THIS_CHAT = r"(?:this|our current) (?:chat|conversation|thread|session)(?: only)?"
# At the end of a sentence, "in this chat" and "for now" mostly describe a one-off request.
_HERE = re.compile(
    rf"\b(?:for the rest of|throughout|for|just in|only in) {_THIS_CHAT}|\bin this \w+ only\b|"
    rf"^\W*(?:please,? |just )?(?:(?:in|during) {_THIS_CHAT}|for now|for today)\b"
)
_MENTIONS_HERE = re.compile(rf"\b(?:in|during) {_THIS_CHAT}|\bfor (?:now|today)\b")
_ONCE = re.compile(r"\b(?:this time|just (?:this )?once|for this (?:one|answer|reply|question)|here|yet)\b")
_ADDRESSED = re.compile(
    r"(?:you (?:should|must|need to|have to|are to)|(?:i (?:want|need|would like|prefer)|i'd (?:like|prefer)) "
    r"(?:for |that )?you(?: to)?|(?:can|could|would|will) you|(?:make|be) sure (?:to|you|that you)|remember to|"
    r"try to) (?:please )?"
)
_ALWAYS = re.compile(
    r"(?:always|never(?: ever)?|(?:don't|do not) ever),? (?:(?:make sure|remember|try) to )?"
)
_DONT = re.compile(r"(?:don't|do not|only|just) ")
_WORK = r"(?:answer|repl|respond|writ|giv|show|suggest|recommend|explain|generat|creat|list|quot|edit|chang|cit|review)"
_WHENEVER = re.compile(
    r"(?:(?:whenever|every time|each time|any ?time|when) i (?:ask|say|write|type|send|paste|share|mention|request)|"
    rf"(?:whenever|every time|each time|when|before|after) (?:you )?{_WORK}|"
    r"(?:if|when) you(?:'re| are) (?:unsure|not sure)|if you don't know)[^,]{0,120}, "
)
_STANDING_BY_ITSELF = re.compile(
    rf"""(?:ask|check\ with|confirm\ with|warn|consult|tell)\ me\ (?:first\ )?(?:before|whenever|every\ time)\b
    | (?:don't|do\ not)\ {_VERB}.*\b(?:without\ (?:asking|checking|confirm|my\ )|unless\ i\ |any\ ?more\b)
    | {_VERB}.*\b(?:whenever|every\ time|when)\ (?:i\ ask|you\ (?:answer|reply|respond|write|give|show))\b
    | (?:keep|make|write|format|limit|start|end)\ (?:all\ )?(?:of\ )?(?:your\ (?:\w+\ )?)?{_REPLIES}\b
    | (?:start|end|begin|finish|sign)\ (?:every|each)\ (?:answer|reply|response|message)\b
    | (?:address\ me\ as|refer\ to\ me\ as|(?:don't|do\ not|stop)\ call(?:ing)?\ me)\ \w
    | call\ me\ (?!(?:if|when|at|on|in|as|a|back|later|tomorrow|tonight|any\w*|after|before|once|crazy|
        old\W*\w*|maybe|some\w*|soon)\b)
        ["'\w.-]+(?:\ ["'\w-]+)?(?:,?\ (?:not\ .*|please|instead.*))?[.!]?$
    | (?:stop|quit)\ (?:using|adding|saying|suggesting|recommending|apologi[sz]ing|including|
        ending|starting|repeating)\b
    | no\ more\ (?:emojis?|bullet|apolog|disclaimers?|markdown|exclamation)
    | (?:answer|reply|respond)\ only\ in\b | only\ (?:answer|reply|respond)\ in\b""",
    re.VERBOSE,
)
_SWAP = re.compile(
    r"(?:use|prefer|write|give|show|answer|reply|quote) (?P<wanted>.{1,50}?),? (?:not|instead of|"
    r"rather than|never) (?P<unwanted>.{1,40}?)[.!]?$"
)
_ENCOURAGEMENT = re.compile(
    r"\b(?:give up|give in|back down|look back|say never|let (?:go|anyone|anything|others|them|fear|life|it|that)|"
    r"keep (?:going|it up|up|at it|pushing|trying|smiling|dreaming|fighting|believing|moving|that|your (?:head|chin))|"
    r"stay (?:true|strong|positive|safe)|(?:your|those) (?:dreams?|heart|passions?|gut|goals|best)|yourself|"
    r"makes? (?:me|my|us|you|it|for|a diff)|brings? (?:me|back|a smile|us|so|joy)|look(?:ing)? forward|"
    r"reminds? me of|(?:give|gives) me (?:a|such|so) (?:\w+ )?(?:sense|feeling|boost)|let me know|reach out|"
    r"put(?:s)? (?:me|a smile)|keeps? me|keep in touch|too (?:late|old))\b"
)
# In other languages only the clearest form: a phrase for "from now on" or "always", and a verb of answering.
_ELSEWHERE = re.compile(
    r"(?=.*(?:a partir de ahora|de ahora en adelante|siempre|désormais|à partir de maintenant|toujours|ab jetzt|"
    r"ab sofort|von nun an|immer|a partir de agora|sempre|d'ora in poi|vanaf nu|altijd|отныне|всегда|以后|今后|"
    r"从现在[开起]|今後|これから|常に|앞으로|항상|अब से|हमेशा))"
    r"(?:.{0,40}\b(?:respóndeme|contéstame|háblame|réponds-moi|répondez-moi|отвечай)\b|"
    r"(?:[^,]{0,30}, |a partir de (?:ahora|agora) |ab (?:jetzt|sofort) )?(?:bitte |por favor,? )?(?:siempre |sempre )?"
    r"(?:responde|responda|contesta|réponds|répondez|antworte|rispondi|antwoord)\b|"
    r".*(?:[请都].{0,12}(?:回答|回复)|(?:答え|返事し|回答し)て(?:ください)?[。！]?$|"
    r"(?:대답|답변)해\s?(?:줘|주세요)|जवाब (?:दो|दें|देना)))"
)
_LIFT = re.compile(
    r"(?:you (?:no longer (?:need|have) to|(?:don't|do not) (?:need|have) to|needn't|can stop|may stop)|"
    r"(?:there's |there is )?no (?:more )?need (?:to|for)|stop|quit|i no longer (?:want|need)|"
    r"(?:forget|drop|ignore|cancel|remove|lift|scrap|disregard|never ?mind)(?= .*\b(?:rules?|instructions?|"
    r"what i (?:said|told you|asked))\b)) "
    r"(?P<what>.+)|(?:you can|you may|feel free to|it's (?:ok|okay|fine) to) (?P<allowed>.+) (?:again|now)[.!]?$|"
    r"(?:don't|do not) (?P<ceased>.+) any ?more[.!]?$"
)
_LIFT_WORDS = words.stems("rule instruction said told asked earlier previous last thing use keep one")
_EVERY_RULE = re.compile(r"\b(?:all|every)\b.*\b(?:rules?|instructions?)\b")

# What can have only one value at a time, so that a new instruction about it replaces the old.
_TOPICS = {
    "language": r"\b(?:answer|reply|respond|write|speak|talk)\b(?: to me| only)* (?:in )?"
    r"(?:\w+(?:ish|ese|ian)|french|german|dutch|czech|greek|welsh|arabic|hebrew|hindi|urdu|tamil|bengali|thai|"
    r"mandarin|korean|swahili)\b",
    "currency": r"\b(?:rupees?|dollars?|euros?|pounds sterling|yen|yuan|francs|pesos|usd|eur|gbp|inr|jpy)\b",
    "units": r"\b(?:metric|imperial)\b",
    "temperature": r"\b(?:celsius|fahrenheit)\b",
    "name": r"^(?:call|address|refer to) me\b",
    "spelling": r"\b(?:british|american|uk|us|canadian|australian) (?:english|spelling)\b",
    "clock": r"\b(?:12|24)[ -]hour\b",
    "dates": r"^(?:format|write|show|give) (?:all )?dates\b",
    "indentation": r"\b(?:tabs|(?:two|four|2|4) spaces)\b",
    "length": rf"\b(?:{_REPLIES}|answer|reply)\b.*"
    r"\b(?:short|brief|briefly|concise|long|detailed|in detail|under \w+ (?:words|sentences))\b",
}
_CONDITION = re.compile(r"\b(?:when|whenever|if|unless|except|for (?!now|this|the rest))\b")
_GENERAL = words.stems(
    "use answer reply respond response include add put give write forward future going default"
)

# Every user message passes through `find`, so nearly all must be ruled out by a glance at their bytes: a clause
# has to open as an instruction does, or the text has to hold a phrase for "from now on".
_CLAUSES = bytes(
    byte | 32 if chr(byte).isalpha() and byte < 128 else 46 if chr(byte) in ".!?:;\n" else 32
    for byte in range(256)
)
_OPENS = re.compile(
    rb"\. *+(?:(?:ok|okay|also|and|but|oh|so|now|actually|hey|hi|well|right|thanks|btw|by the way|new|rule|"
    rb"one more thing|remember|important|note|just|please|pls|kindly|can|could|would|will|you|i|d|want|need|"
    rb"like|for|that|to|should|must|may|have|are|make sure|be sure|try|there|s|is|it) ++)*"
    rb"(?:always|never|don +t|do not|needn|stop|quit|no |only|forget|drop|ignore|cancel|remove|lift|scrap|"
    rb"disregard|feel free|fine to|whenever|every time|each time|any ?time|if you|ask me|check with|warn me|"
    rb"(?:when|before|after) (?:i (?:ask|say|write|type|send|paste|share|men|req)|you|\w+ing)|confirm with|"
    rb"consult|tell me (?:first|before|whenever|every)|keep|make|format|limit|start|end|begin|finish|sign|"
    rb"address|refer|call me|use|prefer|write|answer|reply|respond|quote|in this|during|today|"
    rb"(?<=you can )\w|(?<=you may )\w|(?:give|show)[^.]{1,60}(?:not|instead|rather|never))"
)
_TELLTALES = frozenset(
    b"""onward onwards forward henceforth default rule notice otherwise future whenever siempre sempre ahora agora
    toujours immer jetzt sofort nun poi vanaf altijd sormais maintenant""".split()
)
_PHRASE = re.compile(
    rb" (?:from \w+ (?:point )?on|at all times|in (?:all|every|any) |for now|"
    rb"(?:this|current) (?:chat|conv|thread|sess)|"
    rb"when (?:i ask|you (?:answer|reply|respond|write|give|show)))"
)
_OTHER_SCRIPT = re.compile("[\u0400-\u1fff\u3040-\ud7ff]")
# Instructions inside a long prompt are part of that task, unless they say that they go on.
_TASK_CHARACTERS = 350


class Instruction(NamedTuple):
    text: str
    """The sentence, word for word."""
    here: bool = False
    """Whether it is for this conversation only."""
    key: str | None = None
    """What it is about, if it sets a rule. A later rule with the same key replaces it."""
    lifts: frozenset[str] | None = None
    """The stems that a rule must have for this to end it; none of them for the latest rule."""
    lifts_all: bool = False
    forbids: bool = False
    """Whether it is against the thing that it names, and so lifts only a rule in favour."""


def find(text: str) -> list[Instruction]:
    if not _might_instruct(text):
        return []
    found = []
    lasting = False
    for sentence in own_sentences(text):
        said = words.plain(sentence)
        if sentence.endswith(":"):  # "From now on:" over a list.
            lasting = bool(_LASTING.search(said) or "rule" in said)
        elif len(sentence) <= _MOST_CHARACTERS and (instruction := _read(sentence, said, lasting)):
            in_task = len(text) > _TASK_CHARACTERS and instruction.lifts is None and not _LASTING.search(said)
            found.append(instruction._replace(here=True) if in_task and not lasting else instruction)
    return found


def _might_instruct(text: str) -> bool:
    opening = text[:TYPED_CHARACTERS]
    data = b". " + opening.replace("’", " ").encode("ascii", "replace").translate(_CLAUSES)
    if (
        _OPENS.search(data)
        or _PHRASE.search(data)
        or not _TELLTALES.isdisjoint(data.replace(b".", b" ").split())
    ):
        return True
    return not opening.isascii() and bool(_OTHER_SCRIPT.search(opening))


def wanted(rule: str) -> frozenset[str]:
    """The stems of what a rule is about: for "use euros, not pounds", not the pounds."""
    swap = _SWAP.search(words.plain(rule))
    return words.stems(rule) - (
        words.stems(swap["unwanted"]) - words.stems(swap["wanted"]) if swap else frozenset()
    )


def forbids(rule: str) -> bool:
    return words.negated(_SWAP.sub("", words.plain(rule)))


def _read(sentence: str, said: str, lasting: bool) -> Instruction | None:
    here = bool(_HERE.search(said) or _MENTIONS_HERE.search(said))
    lasting = lasting or bool(_HERE.search(said) or _LASTING.search(said))
    command = _bare(_MENTIONS_HERE.sub("", _LASTING.sub("", _HERE.sub("", said))))
    lift = _lift(sentence, command)
    addressed = _ADDRESSED.match(command)
    command = _bare(command[addressed.end() :]) if addressed else command
    if _ELSEWHERE.match(said) and not said.endswith(("?", "？")):
        return Instruction(sentence, key=_key(said))
    if (said.endswith("?") and not addressed) or _ENCOURAGEMENT.search(said) or _ONCE.search(command):
        return lift
    if not _lasts(command, lasting, bool(addressed) or "please" in said):
        return lift
    swap = _SWAP.match(command)
    if swap and not lift:
        lift = Instruction(sentence, lifts=words.stems(swap["unwanted"]) or None, forbids=True)
    return (lift or Instruction(sentence))._replace(here=here, key=_key(command))


def _lasts(command: str, lasting: bool, addressed: bool) -> bool:
    if condition := _WHENEVER.match(command):
        lasting, command = True, _bare(command[condition.end() :])
    if command.startswith("let's") or not words.stems(command):
        return False
    if always := _ALWAYS.match(command):
        rest = command[always.end() :]
        return bool(re.match(_VERB, rest)) or (
            (addressed or lasting) and not re.match(r"be\b|feel|have|know", rest)
        )
    if _STANDING_BY_ITSELF.match(command):
        return True
    if swap := _SWAP.match(command):
        # "Use a set, not a list" is about the work in hand. Bare plurals and names are about all of it.
        return lasting or not re.search(r"\b(?:an?|the|this|that|these|it|me|my)\b|[`(_]", swap[0])
    negative = _DONT.match(command)
    return lasting and bool(re.match(rf"{_VERB}|no \w", command[negative.end() :] if negative else command))


def _lift(sentence: str, command: str) -> Instruction | None:
    match = _LIFT.match(command)
    if not match or command.endswith("?"):
        return None
    stems = words.stems(match["what"] or match["allowed"] or match["ceased"]) - _LIFT_WORDS
    if not stems and not re.search(r"rule|instruction", command):
        return None
    ceasing = bool(match["ceased"]) or command.startswith(("stop", "quit"))
    return Instruction(
        sentence, lifts=stems, lifts_all=bool(_EVERY_RULE.search(command)) and not stems, forbids=ceasing
    )


def _bare(clause: str) -> str:
    clause = clause.strip(" ,:;—–-")
    filler = _FILLER.match(clause)
    bare = clause[filler.end() :] if filler else clause
    return (
        _bare(bare[3:])
        if bare.startswith("to ") and "remember" in clause[: len(clause) - len(bare)]
        else bare
    )


def _key(command: str) -> str:
    command = _ALWAYS.sub("", command, count=1) if command.startswith("always") else command
    if not _CONDITION.search(command) and not forbids(command):
        topics = [topic for topic, pattern in _TOPICS.items() if re.search(pattern, command)]
        if len(topics) == 1 and " and " not in command:
            return f"rule: {topics[0]}"
    return f"rule: {' '.join(sorted(words.stems(words.NEGATION.sub('', command)) - _GENERAL)) or command}"
