import pytest


class Api:
    """Calls that must succeed. `http` is for those that should not."""

    def __init__(self, http, headers=None):
        self.http = http
        self.headers = headers

    def get(self, path, **params):
        return self._json(self.http.get(f"/api/{path}", params=params, headers=self.headers))

    def post(self, path, **body):
        return self._json(self.http.post(f"/api/{path}", json=body, headers=self.headers))

    def put(self, path, **body):
        return self._json(self.http.put(f"/api/{path}", json=body, headers=self.headers))

    def using(self, headers):
        return Api(self.http, headers)

    def _json(self, response):
        assert response.status_code == 200, response.text
        return response.json()


@pytest.fixture
def http(connect):
    return connect(user="mira")


@pytest.fixture
def api(http):
    return Api(http)
