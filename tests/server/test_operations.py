import logging

from backstory import Memory


def test_health_and_readiness_need_no_key(serve, key_for):
    key_for(None)
    http = serve()
    assert http.head("/health").status_code == 200
    assert [http.get(path).status_code for path in ("/health", "/ready", "/metrics")] == [200, 200, 401]


def test_a_server_whose_store_is_down_is_healthy_but_not_ready(serve, store):
    http = serve()
    store.close()
    assert http.get("/health").json() == {"status": "ok"}
    assert http.get("/ready").status_code == 503
    assert "backstory_store_up 0.0" in http.get("/metrics").text


def test_logs_and_metrics_name_routes_and_hold_no_words_of_a_user(serve, key_for, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, "backstory")
    key, word = key_for(None), "sarsaparilla"
    http, headers = serve(), key | {"X-Backstory-User": word}

    def failing(self, query, **options):
        raise RuntimeError(query)

    monkeypatch.setattr(Memory, "recall", failing)
    http.post("/api/notes", json={"text": word}, headers=headers)
    http.get(f"/api/notes/{word}", headers=headers)
    http.get("/api/about", params={"name": word}, headers=headers)
    http.request("PROPFIND", f"/{word}", headers=headers)
    http.get(f"/api/{word}", headers=headers)
    http.get(f"/{word}", headers={"X-Backstory-Key": word})
    failed = http.post("/api/recall", json={"query": word}, headers=headers)
    metrics = http.get("/metrics", headers=key).text

    assert (failed.status_code, failed.json()["error"]["type"]) == (500, "internal")
    assert "/api/recall failed: RuntimeError" in caplog.text
    assert "GET /api/notes/{id} 404" in caplog.text
    assert 'backstory_requests_total{method="POST",route="/api/notes",status="200"} 1.0' in metrics
    for secret in (word, key["X-Backstory-Key"], "PROPFIND"):
        assert secret not in caplog.text + metrics + failed.text


def test_metrics_show_the_backlog(connect, memory, store):
    memory.add("Odalys came by.", conversation="c")
    [backlog, *_] = store.status().jobs
    assert (
        f'backstory_jobs{{kind="{backlog.kind}",state="pending"}} {backlog.pending}.0'
        in connect().get("/metrics").text
    )
