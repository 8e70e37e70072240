"""Passwords that a command, a URL or a call takes in a known place."""

import re
from collections.abc import Iterator

from backstory.text.secrets import values
from backstory.text.secrets.values import Span

_ARGUMENT = r"""(?:\\?"(?P<double>[^"\\\n]{1,200})\\?"|'(?P<single>[^'\n]{1,200})'|(?P<bare>(?!-)[^\s"'`\\]{3,200}))"""
_QUOTED = r"""\\?["'](?P<quoted>[^"'\\\n]{1,200})\\?["']"""
_OPTIONS = r"\b(?:[^\n|;]|\\\n){0,300}? "

# Each pattern runs only on a text that has one of its words.
_PLACES = [
    (words.split(), re.compile(pattern))
    for words, pattern in {
        "://": r"://[^\s:/@]{0,100}:(?P<value>[^\s/?#\[]{1,200})(?=@)",
        "@tcp(": r":(?P<value>[^\s:]{1,200})@tcp\(",
        "curl": rf"""\bcurl{_OPTIONS}(?:-[a-zA-Z]{{0,3}}[uU] ?|--(?:proxy-)?user[ =])\\?["']?[^\s:"']{{0,100}}:"""
        r"""(?P<value>[^\s"'`\\]{1,200})""",
        "mysql mariadb 7z rar": rf"\b(?:mysql[a-z]{{0,6}}|mariadb|7za?|unrar|rar){_OPTIONS}-p(?!\d+:\d){_ARGUMENT}",
        "sshpass": rf"\bsshpass -p ?{_ARGUMENT}",
        "login mongo": rf"\b(?:(?:docker|podman|az|oc|cf|registry) login"
        rf"|mongo(?:sh|dump|restore|export|import)|mongo(?= )){_OPTIONS}-p (?!\d+:\d){_ARGUMENT}",
        "redis-cli": rf"\bredis-cli{_OPTIONS}(?:-a|AUTH) {_ARGUMENT}",
        "sqlcmd zip mosquitto ipmitool": rf"\b(?:sqlcmd|zip|unzip|mosquitto_[ps]ub|ipmitool){_OPTIONS}-P {_ARGUMENT}",
        "ldap": rf"\bldap[a-z]{{3,6}}{_OPTIONS}-w {_ARGUMENT}",
        "smbclient": rf"""\bsmbclient{_OPTIONS}-U ?["']?[^\s%]{{1,100}}%(?P<value>[^\s"']{{1,200}})""",
        "sqlplus": r"\bsqlplus \w{1,40}/(?P<value>[^\s@]{1,200})",
        "htpasswd": rf"\bhtpasswd -[a-zA-Z]{{0,3}}b[a-zA-Z]{{0,3}} \S{{1,200}} \S{{1,100}} {_ARGUMENT}",
        "/user:": rf" /user:\S{{1,100}} (?!/){_ARGUMENT}",
        "sudo -stdin": rf"\becho {_ARGUMENT} ?\| ?(?:sudo -S|[^\n|]{{0,200}}--password-stdin)",
        "chpasswd": r"""\becho ["']?\w{1,40}:(?P<value>[^\s"']{1,200})["']? ?\| ?(?:sudo )?chpasswd""",
        "pass": rf"(?:-(?:store|key)pass |\brequirepass |-pass(?:in|out)? pass:){_ARGUMENT}",
        "identified": rf"(?i:identified (?:with \w{{1,40}} )?by) {_QUOTED}",
        "securestring": rf"(?i:ConvertTo-SecureString(?: -String)?) {_QUOTED}",
        "auth login credential": r"""(?:auth ?= ?|Auth|\.login|Credentials?)\(\\?["'][^"'\n]{1,100}["'], ?"""
        + _QUOTED,
        ":5432:": r":5432:[\w*-]{1,64}:[\w*-]{1,64}:(?P<value>[^\s\\]{1,200})",
    }.items()
]
_WORDS = [(word, pattern) for words, pattern in _PLACES for word in words]
# Each match has one of these too, and most prose has none.
_SIGNS = (":", "/", "|", "(", " -", "pass", "redis-cli", "identified", "securestring")


def find(text: str) -> Iterator[Span]:
    lower = text.lower()
    if not any(map(lower.__contains__, _SIGNS)):
        return
    for pattern in {pattern for word, pattern in _WORDS if word in lower}:
        for match in pattern.finditer(text):
            group = match.lastindex or 0
            if not values.stands_in(match[group]):
                yield match.span(group)
