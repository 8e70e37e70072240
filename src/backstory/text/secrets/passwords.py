"""Passwords, PINs and recovery codes, which have no shape of their own and are known by the words around them.

The more plainly the text says that a value is one, the less the value has to look like one.
"""

import re
from collections.abc import Iterator

from backstory.text.patterns import lowered
from backstory.text.secrets import anchors, values
from backstory.text.secrets.values import START, Span

_FOREIGN = (
    "kennwort|contraseña|contrasena|mot de passe|senha|wachtwoord|lösenord|hasło|haslo|salasana|adgangskode|heslo"
    "|jelszó|şifre|kata sandi|mật khẩu|пароль|密码|密碼|パスワード|비밀번호|비번|كلمة المرور|كلمة السر|סיסמה|पासवर्ड"
)
# Every match of `_LABEL`, `_PAIR` and `_CODES` starts with one of these.
_OPENINGS = anchors.Openings(
    f"pas|pw|p/w|dbpass|psk|mdp|clave|parola|wifi|wi-fi|wpa|network |secret|token|key|{_FOREIGN}|"
    "log|sign|cred|user|"
    "pin|puk|cv|security c|otp|2fa|mfa|verification|one-time|authenticator|sms|backup|recovery|seed|mnemonic|暗証"
)
_LABEL = re.compile(
    rf"""(?P<plain>pass?w(?:or[dt]|rd|d)|passord|pass[ _-]?(?:phrase|code)
        |(?:{_FOREIGN.replace(" ", "[ ]")})(?:[mt]|et|가|는|은)?)
      | (?:{START}|(?-i:(?<=[a-z])(?=[A-Z])))(?:
          (?P<short>(?:db)?pass|pwd?|p/w|psk|mdp|clave|parola|(?:wi-?fi|wpa2?|network)\ (?:key|code))
        | (?P<key>secret(?:[ _-]?key)?|(?<=api.)(?:key|token)|(?<=api)key|(?-i:TOKEN|(?<=_)KEY))
      )(?![a-z])""",
    re.IGNORECASE | re.VERBOSE,
)
_QUOTED = r"""\\?["'`“‘„«「](?P<quoted>[^"'`“”’»」\\\n]{3,200})\\?["'`“”’»」]"""
_BARE = r"""(?P<bare>[^\s"'`\\，。、\u3040-\u9fff\uac00-\ud7af]{1,200})"""
_VALUE = re.compile(f"{_QUOTED}|{_BARE}")
_ASSIGNMENT = re.compile(
    r"""(?:_(?:PROD|DEV|TEST|STAGING|ADMIN|\d)|\d)?\\?["']?\]?(?:\*\*)?(?::[ ]?str(?:ing)?(?=[ ]=))?
        (?P<sign>[ \t]{0,20}(?:=>|:=|={1,3}|[:：](?!:)|>(?=[^\s<]{1,200}</))(?:\*\*(?=[ ]))?[ \t]{0,20}
          |\\?["']?,?(?:\s|\\n){1,20}\\?"?value\\?"?[:=][ ]?
          |(?<=[A-Z]["']),[ ]?(?=["'][^"'\n]{1,200}["']\))|(?<=etPassword)\((?=["']))""",
    re.VERBOSE,
)
_CONNECTORS = frozenset(
    "is was to be now it's its it’s as still just ist lautet war es era est c'est é è är er on jest je adalah là это "
    "- – — = -> => : هي היא".split()
)
_STEP = re.compile(
    r"(?:['’](?:s|est|t|m|ve|d|ll|re)\b|[ \t,?)]|(?<=:)(?:\r?\n|\\n)"
    r"|[^\x00-\x7f\w“‘„«「。–—]|[\u3040-\u9fff\uac00-\ud7af]){0,20}"
)
_IN_A_SENTENCE = re.compile(r"[ \t,?:]|['’]s\b|\) |[^\x00-\x7f]")
_WORDS_AFTER = 10
_ENDS_CLAUSE = re.compile(
    r"""[.,;!)]?[ ]?(?:$|\r?\n|\\n|")|[.,;!)] """
    r"""| (?:\(|-|btw|if|but|all (?:low|one|cap)[a-z]*|no spaces|lol|and)(?![a-z])"""
)
_OWNED = re.compile(
    r"\b(?:my|our|his|her|their|wi-?fi|guest|router|admin|root|new|temp\w*)\b[\w' -]{0,20}\Z", re.I
)
# What people and programs say about a password, as opposed to what they say it is.
_DESCRIPTION = re.compile(
    r"""[a-z-]*(?:ed|ing|ly|[ai]ble|ive|ous|less|ful|where)$|[a-z]{1,9}(?:[ae]nt|ory|ary|ion|al|ish)$|un[a-z]{1,9}$
      | in(?:secure|correct)$|too$|not?$""",
    re.IGNORECASE | re.VERBOSE,
)
_DESCRIPTIVE_WORDS = frozenset(
    """wrong right correct valid invalid empty blank weak weaker strong stronger short shorter long longer secure safe
    safer fine good okay same simple complex random unique secret private public hidden known gone lost stolen broken
    forgotten written shown given below above here there inside again ready stale default null none nil true false yes
    str string text bytes bool boolean int any char varchar secretstr input prompt hash plain plaintext cleartext easy
    hard garbage trash junk crap stupid today tomorrow yesterday reset change expire enough better worse mine yours
    numeric alphanumeric lowercase uppercase which please read write keep omit auto include""".split()
)
_NAME = re.compile(r"[A-Z0-9]+(?:_[A-Z0-9]+)+|[a-z]+(?:_[a-z]+)+_?\d|pass[a-z]*\d|[a-z]+(?:_[a-z0-9]+){2,}")
_KEY_OWNER = re.compile(r"(?:API|APP|ACCESS|AUTH|ENCRYPTION|SIGNING|MASTER|PRIVATE)_\Z")
_WORD_AND_NUMBER = re.compile(r"[A-Za-z-]{4,}[0-9]{2,4}[A-Za-z]*|(?:[A-Za-z]+[0-9]+){2,}[A-Za-z]*")
_PHRASE = re.compile(r"(?:[a-z]{4} ){3}[a-z]{4}\b|[a-z]{3,12}(?: [a-z]{3,12}){2,7}\b")
_GRAMMAR = frozenset(
    "the and but for not too very you your that this with from what when same than only also one any all has have are "
    "was can will must should never always being been still just way none some more most".split()
)

_BEFORE = re.compile(
    r"""(?<![^\s"'`])(?P<value>[^\s"'`]{6,60})["'`]? (?:is|was|as|for) """
    r"""(?:the|my|our|your|a) (?:[\w-]{1,20} ){0,2}"""
    r"(?:password|passphrase|pw)\b(?! [a-z]+ing| manager| reset| hash)",
    re.IGNORECASE,
)
_PAIR = re.compile(
    r"(?<![\w/-])(?:log(?:ged|ging)?[ -]?(?:in|on)s?|sign(?:ed)?[ -]?in|cred(?:ential)?s?"
    r"|user(?:name)?/pass(?:word)?)\b"
    r"""(?:[^\n/]{0,60}?[\w@.-]{2}(?: / |:| and | \| )|(?::| is| are| with| as) [\w@.-]{2,60}/)"""
    r"""(?P<value>[^\s"'`\\/]{6,60})(?![^\s"'`\\])""",
    re.IGNORECASE,
)

_CODES = re.compile(
    rf"""{START}(?:
        (?:(?-i:PIN)|(?:(?<=my.)|(?<=the.|sim.|new.|atm.)|(?<=card.|bank.|mail.))pin
          |pin(?=\ ?[:=]|\ is|\ code|\ number)|puk|暗証番号)
        (?![a-z])(?:\ (?:code|number))?(?:(?:\ [\w'’]{{1,15}}){{0,5}}?\ (?:is|was|to|ist|es|est|it'?s))?
        ["':=は ]{{1,4}}(?P<pin>[0-9]{{4,8}})(?![\w-]|\.[0-9])
      | (?:cv[vc]2?|security\ code)(?:(?:\ [a-z]{{1,10}}){{0,3}}\ is)?["':= ]{{1,4}}(?P<check>[0-9]{{3,4}})(?!\w)
      | (?:otp|(?:2fa|mfa|otp|verification|one-time|authenticator|sms)\ code)(?:(?:\ [a-z]{{1,10}}){{0,4}}\ (?:is|was))?
        ["':= ]{{1,4}}(?P<once>[0-9]{{3}}\ ?[0-9]{{3,5}})(?!\w)
      | (?:backup|recovery)\ (?:codes?|key)(?:\ [a-z]{{1,10}}){{0,5}}:?\s{{1,4}}
        (?P<backup>(?=[a-z-]{{0,24}}[0-9])[a-z0-9][a-z0-9-]{{3,60}}[a-z0-9]
          (?:,?\s(?=[a-z-]{{0,24}}[0-9])[a-z0-9-]{{4,60}}){{0,20}})(?<=[a-z0-9 -]{{8}})
      | (?:(?:seed|recovery|backup)\ (?:phrase|words)|mnemonic|(?<=wallet\ )seed)
        (?:\ [a-z]{{1,10}}){{0,5}}?(?:\ is\ |\ ?[:=]\s?)["']?
        (?P<words>[a-z]{{3,8}}(?:\ [a-z]{{3,8}}){{11}}(?:(?:\ [a-z]{{3,8}}){{12}})?)\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def find(text: str) -> Iterator[Span]:
    if not (starts := _OPENINGS.starts(lowered(text))):
        return
    for label in anchors.matches(_LABEL, text, starts):
        yield from _after(text, label)
        if label["plain"] or label["short"]:
            yield from _striking(_BEFORE.search(text, max(0, label.start() - 120), label.end() + 20))
    for pair in anchors.matches(_PAIR, text, starts):
        yield from _striking(pair)
    for match in anchors.matches(_CODES, text, starts):
        if match.lastgroup != "words" or _GRAMMAR.isdisjoint(match["words"].split()[:3]):
            yield match.span(match.lastindex or 0)


def _striking(match: re.Match[str] | None) -> Iterator[Span]:
    if match and _is_striking(value := _trimmed(match["value"])):
        yield match.start("value"), match.start("value") + len(value)


def _after(text: str, label: re.Match[str]) -> Iterator[Span]:
    assignment = _ASSIGNMENT.match(text, label.end())
    if assignment and (match := _VALUE.match(text, assignment.end())):
        if span := _assigned(text, label, assignment["sign"], match):
            yield span
    elif not label["key"] and _IN_A_SENTENCE.match(text, label.end()):
        yield from _said(text, label)


def _assigned(text: str, label: re.Match[str], sign: str, match: re.Match[str]) -> Span | None:
    """As in `DB_PASS=…`, `"password": "…"` and `pw: …`."""
    start, value = _value(match)
    before = text[max(0, label.start() - 40) : label.start()]
    if sign == "=" and match["bare"] and (field := re.match(r"[^&;]+(?=&\w+=|;[\w ]+=|;$)", match["bare"])):
        value = field[0]  # Of a query or a connection string.
    if len(value) < 3 or values.stands_in(value) or (match["bare"] and values.is_code(value)):
        return None
    setting = sign == "=" and (label[0].isupper() or bool(re.search(r"(?:[;?&]|--[\w-]*|\w\.)\Z", before)))
    mixed = values.is_mixed(value) and not values.is_technical(value)
    if label["key"]:
        found = (
            len(value) >= 8 and " " not in value and mixed and bool(match["quoted"] or setting or ":" in sign)
        )
        found = (
            found and not _NAME.fullmatch(value) and (label[0] != "KEY" or bool(_KEY_OWNER.search(before)))
        )
    elif (
        label["short"] and label[0].lower() in ("pass", "clave", "parola") and not before.endswith(("_", "-"))
    ):
        found = mixed and len(value) >= 6 and " " not in value  # Tests pass too.
    elif match["quoted"]:
        found = mixed or not (
            _describes(value) or values.is_technical(value) or label[0].lower() in value.lower()
        )
    elif mixed or value.isdigit():
        found = len(value) >= 4 and (setting or not _NAME.fullmatch(value))
    elif setting:
        found = not (_describes(value) or values.is_technical(value))
    else:
        return (
            _plain_words(text, start, value)
            if ":" in sign and not re.search("pass|pw", value.lower())
            else None
        )
    return (start, start + len(value)) if found else None


def _said(text: str, label: re.Match[str]) -> Iterator[Span]:
    """As in "the password for the router is …": look through the rest of the sentence."""
    position, last = label.end(), ""
    before = text[max(0, label.start() - 40) : label.start()]
    verb = label[0].lower() == "pass" and not re.search(
        r"(?i)(?:my|the|wi-?fi|new|and|,|--|user \S+) ?\Z", before
    )
    verb |= (
        text.startswith((" it ", " the ", " them ", " in ", " a "), position) and label[0].lower() == "pass"
    )
    argument = text.startswith(",", position) and before.endswith(("(", "_", "=", ".", ", "))
    for count in range(0 if argument else 2 if verb else _WORDS_AFTER):
        step = _STEP.match(text, position)
        if not step or not (match := _VALUE.match(text, step.end())):
            return
        start, value = _value(match)
        if "[redacted]" in value or re.match(r"[a-z_]+=.", value):
            return
        connected = (
            last in _CONNECTORS or last.endswith(":") or bool(re.search(r"s|[^\x00-\x7f’]|\n", step[0]))
        )
        if match["quoted"]:
            found = (connected or not count) and not (_describes(value) or values.stands_in(value) or verb)
            found = found and not _NAME.fullmatch(value)
            found = (
                found
                and not values.is_technical(value)
                and (values.is_mixed(value) or "pass" not in value.lower())
            )
        elif value.isdigit():
            found = len(value) >= 4 and (connected or not count) and not verb
            found = found and (len(value) >= 6 or bool(_ENDS_CLAUSE.match(text, start + len(value))))
        elif (connected or not count) and not verb:
            found = len(value) >= 5 and _is_chosen(value)
        else:
            found = _is_striking(value) and (not verb or connected or not value.isalnum())
        if found:
            yield start, start + len(value)
            return
        stated = last in ("is", "was") or (last.endswith(":") and label["plain"])
        if (
            stated
            and not verb
            and (count == 1 or _OWNED.search(before))
            and (span := _plain_words(text, start, value))
        ):
            yield span
            return
        if match[0].endswith((".", ";")):
            return
        position, last = match.end(), match[0].lower()


def _plain_words(text: str, start: int, value: str) -> Span | None:
    """A password of letters alone, if nothing follows it and it is no description of one."""
    if phrase := _PHRASE.match(text, start):
        words = phrase[0].split()
        if _GRAMMAR.isdisjoint(words) and not _describes(words[0]) and _ENDS_CLAUSE.match(text, phrase.end()):
            return phrase.span()
    word = value.rstrip("!")
    lone = re.fullmatch(r"[A-Za-z]{6,}|[A-Za-z]+(?:[-.][A-Za-z]+){2,}", word) and not values.stands_in(word)
    if lone and (len(word) > 14 or not _describes(word)) and _ENDS_CLAUSE.match(text, start + len(word)):
        return start, start + len(value)
    return None


def _value(match: re.Match[str]) -> tuple[int, str]:
    if match["quoted"]:
        return match.start("quoted"), match["quoted"]
    return match.start(), _trimmed(match["bare"].partition("</")[0])


def _trimmed(value: str) -> str:
    """Without the sentence's punctuation. An exclamation mark is likelier the password's."""
    return value.rstrip(",;.:?)]}").removesuffix("**")


def _describes(value: str) -> bool:
    words = value.lower().split()
    if not words or words[0] in _DESCRIPTIVE_WORDS:
        return True
    return bool(_DESCRIPTION.match(words[0][:40])) or not _GRAMMAR.isdisjoint(words)


def _is_chosen(value: str) -> bool:
    return values.is_mixed(value) and not (
        values.stands_in(value) or values.is_code(value) or values.is_technical(value)
    )


def _is_striking(value: str) -> bool:
    """Whether it is a password with no more to go on than the word nearby."""
    if len(value) < 7 or not _is_chosen(value) or re.search(r"[=/(\[<]", value):
        return False
    symbol = re.search(r"[!@#$%^&*]", value) and re.search(r"[0-9]", value)
    return bool(symbol or _WORD_AND_NUMBER.fullmatch(value)) and not re.fullmatch(r"[0-9a-f]+", value)
