"""The commands."""

import json
import socket
import sys

import pytest

from backstory import InputError
from backstory.cli import main
from backstory.server import running


@pytest.fixture
def run(path, capsys):
    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main(["--db", str(path), *arguments])
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed.err if status else printed.out

    return command


@pytest.fixture
def location(path):
    return str(path)


def test_keys_are_created_listed_and_revoked_and_never_stored(run, path, connect):
    secret = run("keys", "create", "--user", "mira", "--label", "[red]phone").strip()
    application = json.loads(run("keys", "create", "--application", "--json"))
    assert connect().get("/api/store", headers={"X-Backstory-Key": application["key"]}).status_code == 200
    run("keys", "revoke", application["id"])

    listed = run("keys", "list", "--json")
    assert [(key["user"], bool(key["revoked"])) for key in json.loads(listed)] == [
        ("mira", False),
        (None, True),
    ]
    assert "[red]phone" in run("keys", "list")
    stored = b"".join(file.read_bytes() for file in path.parent.iterdir()) + listed.encode()
    for hidden in (secret[-64:], application["key"][-64:]):
        assert hidden.encode() not in stored
        assert bytes.fromhex(hidden) not in stored


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("keys revoke k0", "keys list"),
        ("keys create --application --user mira", "leave out --user"),
        ("serve --upstream localhost:11434", "http://"),
        ("serve --upstream http://localhost:port", "http://"),
        ("serve --allow-origin *", "one site"),
    ],
)
def test_a_mistake_is_explained(run, arguments, says):
    assert says in run(*arguments.split(), status=1)


def test_without_the_extra_serve_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    monkeypatch.delitem(sys.modules, "backstory.server.app")
    assert "backstory[server]" in run("serve", status=1)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_an_address_beyond_loopback_needs_keys(store, key_for, monkeypatch, host):
    with socket.socket() as unbound:
        monkeypatch.setattr(socket, "create_server", lambda *_, **__: unbound)
        with pytest.raises(InputError, match="keys create"):
            running.listen(store, host, 0)
        key_for(None)
        assert running.listen(store, host, 0) is unbound


def test_a_port_in_use_is_explained(store):
    with running.listen(store, "127.0.0.1", 0) as taken, pytest.raises(InputError, match="--port"):
        running.listen(store, "127.0.0.1", taken.getsockname()[1])
