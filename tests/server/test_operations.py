def test_health_and_readiness_need_no_key(serve, key_for):
    key_for(None)
    http = serve()
    assert [http.get(path).status_code for path in ("/health", "/ready", "/metrics")] == [200, 200, 401]


def test_a_server_whose_store_is_down_is_healthy_but_not_ready(serve, store):
    http = serve()
    store.close()
    assert http.get("/health").json() == {"status": "ok"}
    assert http.get("/ready").status_code == 503
    assert "backstory_store_up 0.0" in http.get("/metrics").text
