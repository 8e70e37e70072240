import pytest
from starlette.requests import Request

from backstory import InputError
from backstory.server.callers import SCOPE_KEY, Caller, memory_for
from backstory.server.refusals import Refusal
from backstory.server.settings import ServerSettings


@pytest.fixture
def location(path):
    return str(path)


@pytest.fixture
def request_with(store):
    def make(*headers, own=None):
        raw = [(f"x-backstory-{name}".encode(), value) for name, value in headers]
        caller = Caller(store, ServerSettings(user="fallback", space="home"), "k", own)
        return Request({"type": "http", "headers": raw, SCOPE_KEY: caller})

    return make


def test_the_user_is_the_headers_else_the_keys_else_the_providers_else_the_servers(request_with):
    assert memory_for(request_with(("user", b"named")), end_user="field").user == "named"
    assert memory_for(request_with(own="keyed"), end_user="field").user == "keyed"
    assert memory_for(request_with(), end_user="field").user == "field"
    assert repr(memory_for(request_with())) == "Memory('fallback', space='home', mode='on')"


def test_headers_choose_the_space_and_the_mode(request_with):
    memory = memory_for(request_with(("space", b"work"), ("mode", b"Read")))
    assert (memory.space, memory.mode) == ("work", "read")


@pytest.mark.parametrize(("raw", "name"), [("Zoë".encode(), "Zoë"), (b"Zo\xeb", "Zoë"), (b"%41", "%41")])
def test_a_name_is_read_as_clients_send_it(request_with, raw, name):
    assert memory_for(request_with(("user", raw))).user == name


@pytest.mark.parametrize(
    "headers", [[("user", b"")], [("space", b"")], [("mode", b"incognito")], [("user", b"a"), ("user", b"b")]]
)
def test_an_unclear_header_is_an_error_and_never_the_default(request_with, headers):
    with pytest.raises(InputError):
        memory_for(request_with(*headers))


@pytest.mark.parametrize("other", ["oskar", "Mira", "mira "])
def test_a_users_key_names_no_one_else(request_with, other):
    for naming in ({"user": other}, {"include": [(other, "default")]}):
        with pytest.raises(Refusal):
            memory_for(request_with(own="mira"), **naming)
