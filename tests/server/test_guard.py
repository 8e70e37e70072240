import pytest

from backstory.server.rates import Rates


@pytest.fixture
def location(path):
    return str(path)


def test_without_keys_only_loopbacks_names_and_callers_are_answered(connect, key_for):
    http, afar = connect(hosts=("desk.test",)), connect(peer="192.0.2.7")
    for host in ("localhost:8484", "LOCALHOST", "127.0.0.1:1", "[::1]:8484", "desk.test:80"):
        assert http.get("/api/notes", headers={"Host": host}).status_code == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test", "other.test@localhost", ""):
        assert http.get("/api/notes", headers={"Host": host}).status_code == 403
    assert afar.get("/api/notes").status_code == 403
    assert afar.get("/api/notes", headers=key_for("mira") | {"Host": "other.test"}).status_code == 200


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {"Origin": "https://other.test"}, 403),
        ("POST", {"Origin": "http://localhost:3000", "Sec-Fetch-Site": "same-site"}, 403),
        ("POST", {"Origin": "null", "Sec-Fetch-Site": "cross-site"}, 403),
        ("POST", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ("OPTIONS", {"Origin": "https://other.test", "Access-Control-Request-Method": "POST"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("POST", {"Origin": "http://localhost"}, 200),
        ("POST", {"Origin": "null", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_another_sites_page_can_neither_read_nor_drive_the_server(connect, method, headers, status):
    body = {"text": "planted"} if method == "POST" else None
    response = connect().request(method, "/api/notes", json=body, headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_an_allowed_site_may_call_but_still_needs_a_key(connect, key_for):
    site = {"Origin": "http://localhost:3000"}
    key, http = key_for("mira"), connect(origins=(site["Origin"],))
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-backstory-key"}
    assert http.options("/api/notes", headers=site | asking).status_code == 200
    assert http.get("/api/notes", headers=site).status_code == 401
    assert http.get("/api/notes", headers=site | key).headers["access-control-allow-origin"] == site["Origin"]
    assert http.get("/api/notes", headers={"Origin": "https://other.test"} | key).status_code == 403


def test_a_body_past_the_limit_is_refused_whether_or_not_it_states_its_length(serve, store):
    http, json = serve(body_bytes=1_000, upload_bytes=5_000), {"Content-Type": "application/json"}
    body = b'{"text": "%s"}' % (b"x" * 2_000)
    for content in (body, iter([body[:900], body[900:]])):
        response = http.post("/api/notes", content=content, headers=json)
        assert (response.status_code, response.json()["error"]["type"]) == (413, "too_large")
        assert "1,000 bytes" in response.text
    assert http.post("/api/import", files={"file": ("a.md", "x " * 3_000)}).status_code == 413
    assert store.users() == []
    assert http.post("/api/import", files={"file": ("a.md", "x " * 1_000)}).status_code == 200


def test_a_key_past_its_rate_is_told_when_to_return_and_slows_no_other(connect, key_for):
    mira, oskar, application = key_for("mira"), key_for("oskar"), key_for(None)
    http = connect(user_rate=2, rate=0)
    responses = [http.get("/api/users", headers=mira) for _ in range(3)]
    assert [each.status_code for each in responses] == [200, 200, 429]
    assert 0 < int(responses[-1].headers["retry-after"]) <= 30
    assert http.get("/health", headers=mira).status_code == 200
    assert {http.get("/api/users", headers=key).status_code for key in (oskar, *[application] * 3)} == {200}


def test_a_bucket_holds_a_minutes_worth_and_refills_evenly():
    rates = Rates()
    assert sum(not rates.wait("k", 700, 1e6) for _ in range(800)) == 700
    assert sum(not rates.wait("k", 700, 1e6 + 6.01) for _ in range(800)) == 70
    assert sum(not rates.wait("k", 700, 2e6) for _ in range(800)) == 700


def test_no_cache_may_keep_one_users_answer_for_another(connect):
    assert connect().get("/api/notes").headers["cache-control"] == "no-store"
