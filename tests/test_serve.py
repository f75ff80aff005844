from serving import Served


def test_it_prints_its_url_and_is_healthy(machine):
    with Served(machine.folder) as served:
        assert served.url.startswith("http://127.0.0.1:")
        assert served.request("GET", "/healthz").json() == {"status": "ok"}
