import re

import pytest

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def location(path):
    return str(path)


@pytest.mark.parametrize(
    ("method", "route", "options", "status", "kind", "says"),
    [
        ("POST", "search", {"json": {}}, 400, "invalid_request", "query: Field required"),
        ("POST", "notes", {"json": {"text": "x", "user_id": "oskar"}}, 400, "invalid_request", "user_id"),
        ("POST", "notes", {"json": {"text": "x", "pin": "no"}}, 400, "invalid_request", "pin"),
        ("POST", "notes", {"json": {"text": "x", "at": "soon"}}, 400, "invalid_request", "ISO 8601"),
        ("POST", "notes", {"content": "{", "headers": JSON}, 400, "invalid_request", "not valid JSON"),
        ("POST", "notes", {"content": "[" * 100_000, "headers": JSON}, 400, "invalid_request", "body"),
        ("POST", "notes", {"content": b'{"text": "\xff"}', "headers": JSON}, 400, "invalid_request", "body"),
        ("POST", "notes", {"data": {"text": "x"}}, 400, "invalid_request", "application/json"),
        ("GET", "notes?user_id=oskar", {}, 400, "invalid_request", "no parameter 'user_id'"),
        ("GET", "notes?user=mira&user=oskar", {}, 400, "invalid_request", "more than once"),
        ("GET", "notes?limit=1001", {}, 400, "invalid_request", "1000"),
        ("GET", "notes/n0", {}, 404, "not_found", "n0"),
        ("GET", "nothing", {}, 404, "not_found", "Not Found"),
        ("DELETE", "notes", {}, 405, "method_not_allowed", "Method"),
        ("POST", "notes", {"json": {"text": "x" * 20_001}}, 413, "too_large", "20,000"),
        ("POST", "context", {"json": {"messages": "word " * 99, "budget": 9}}, 422, "over_budget", "budget"),
    ],
)
def test_every_error_has_one_shape_and_names_its_cause(
    http, memory, method, route, options, status, kind, says
):
    response = http.request(method, f"/api/{route}", **options)
    message = response.json()["error"]["message"]
    assert (response.status_code, response.json()) == (status, {"error": {"type": kind, "message": message}})
    assert says in message
    assert memory.notes() == []


def test_an_id_of_another_kind_says_where_to_get_it(http, memory):
    response = http.get(f"/api/messages/{memory.remember('x').id}")
    assert response.status_code == 404
    assert "/api/notes" in response.text


def test_where_a_failed_store_is_goes_to_the_log_and_not_to_the_caller(http, store, caplog):
    location = store.status().location
    store.close()
    response = http.get("/api/notes")
    assert (response.status_code, response.json()["error"]["type"]) == (503, "unavailable")
    assert location not in response.text
    assert location in caplog.text


def test_the_reference_loads_nothing_from_outside(http):
    page = http.get("/api/docs").text
    assert "://" not in page
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert len(links) == 4
    assert [http.get(link).status_code for link in links] == [200] * 4
