import socket
import sys
import traceback
from pathlib import Path

import pytest

from backstory import Backstory, BackstoryError, InputError
from backstory.store.postgres import address

FIRST, SECOND = "quill", "marrow"
PASSWORD = FIRST + SECOND


@pytest.fixture
def nowhere():
    """A port of our own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("postgresql://ada:{a}{b}@{at}/app", "refused.*check that the server is running"),
        (" POSTGRES://ada:{a}{b}@{at}/app\n", "refused"),
        ("postgresql+psycopg://ada:{a}%40{b}@{at}/app", "refused"),
        ("postgresql://ada:{a}?#{b}@{at}/app", "refused"),
        ("postgresql://{at}/app?user=ada&password={a}{b}", "refused"),
        ("postgresql://ada:{a}@{b}@{at}/app", "percent-encode"),
        ("postgresql://ada:{a}/{b}@{at}/app", "percent-encode"),
        ("postgresql://ada:{a}%{b}@{at}/app", "percent-encode"),
        ("postgresql://ada:{a}%ff{b}@{at}/app", "percent-encode"),
        ("postgresql://ada:{a}{b}/app", "malformed"),
        ("postgresql://{at}/app?password={a}&{b}=1", "malformed"),
        ("postgresql://ada:{a}{b}@{at}/app?shema=x", 'unknown parameter "shema"'),
        ("postgresql://ada:{a}{b}@{at}/app?schema=a%22b", "lower-case letters"),
        ("postgresql://ada:{a}{b}@{at}/app?pool_size=0", "from 1 to"),
        ("postgresql://ada:{a}{b}@{at}/app?scrub=never", "now or later"),
        ("postgresql://ada:{a}{b}@{at}/app\0", "NUL"),
        ("'postgresql://ada:{a}{b}@{at}/app'", "plain string"),
        ("host=127.0.0.1 password={a}{b}", "plain string"),
        ("mysql://ada:{a}{b}@{at}/app", "cannot be at a mysql:// URL"),
    ],
)
def test_a_bad_location_names_the_cause_and_never_the_password(
    nowhere, template, cause, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BackstoryError, match=cause) as caught:
        Backstory(template.format(a=FIRST, b=SECOND, at=nowhere))
    shown = "".join(traceback.format_exception(caught.value))
    assert FIRST not in shown and SECOND not in shown
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("convert", [Path, str.encode])
def test_a_url_must_be_a_string(nowhere, convert):
    with pytest.raises(InputError) as caught:
        Backstory(convert(f"postgresql://ada:{PASSWORD}@{nowhere}/app"))
    assert PASSWORD not in str(caught.value)


def test_our_parameters_are_kept_from_libpq_and_its_own_reach_it():
    read = address.read(
        f"postgresql://ada:{PASSWORD}@db.test:6432/app?schema=memory&sslmode=require&pool_size=3&connect_timeout=2"
    )
    assert (read.shown, read.pool_size) == ("postgresql://ada@db.test:6432/app?schema=memory", 3)
    assert (
        read.parameters.items()
        >= {"sslmode": "require", "connect_timeout": "2", "password": PASSWORD}.items()
    )
    assert "schema" not in read.parameters
    assert PASSWORD not in repr(read)


def test_without_the_extra_the_error_names_it(nowhere, monkeypatch):
    monkeypatch.setitem(sys.modules, "backstory.store.postgres", None)
    with pytest.raises(BackstoryError, match="`postgres` extra"):
        Backstory(f"postgresql://{nowhere}/app")
