import http.client
import json
import socket
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from bfm_ros.errors import ConfigError
from bfm_ros.viewer.requests import PromptRequest, ViewRequest

client = pytest.importorskip("websockets.sync.client")

from websockets.exceptions import ConnectionClosedError, InvalidStatus  # noqa: E402

from bfm_ros.viewer.server import PageServer  # noqa: E402


class Served:
    def __init__(self, port=0):
        self.requests = []
        self.server = PageServer("127.0.0.1", port, {"tasks": []}, self.answer)
        self.port = urlsplit(self.server.url).port

    def answer(self, request):
        self.requests.append(request)
        return {"time": len(self.requests), "mode": "active"} if isinstance(request, ViewRequest) else None

    def get(self, path, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    @contextmanager
    def connect(self, **options):
        with client.connect(f"ws://127.0.0.1:{self.port}/socket", proxy=None, **options) as connection:
            assert json.loads(connection.recv(30)) == {"catalog": {"tasks": []}}
            yield connection

    def close(self):
        self.server.close()


@pytest.fixture
def served():
    with closing(Served()) as served:
        yield served


def test_it_serves_the_page_and_no_other_file(served):
    status, headers, body = served.get("/?from=bookmark")
    assert (status, b"<title>bfm_ros</title>" in body) == (200, True)
    assert headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert served.get("/main.mjs")[1]["Content-Type"].startswith("text/javascript")
    assert [served.get(path)[0] for path in ("/missing.mjs", "/../server.py")] == [404, 404]


def test_requests_arrive_in_order_and_each_page_gets_its_own_changes(served):
    with served.connect() as first, served.connect() as second:
        first.send('{"type": "view"}')
        assert json.loads(first.recv(30)) == {"changes": {"time": 1, "mode": "active"}}
        first.send('{"type": "prompt", "text": "walk # <é>", "seen": 1}')
        first.send('{"type": "view"}')
        assert json.loads(first.recv(30)) == {"changes": {"time": 3}}
        second.send('{"type": "view"}')
        assert json.loads(second.recv(30)) == {"changes": {"time": 4, "mode": "active"}}
    assert served.requests[1] == PromptRequest(text="walk # <é>", seen=1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("walk", "Invalid JSON"),
        ('{"type": "fly"}', "fly"),
        ('{"type": "press", "button": "g1/release", "seen": 1}', "button"),
        ('{"type": "drive", "velocity": [NaN, 0, 0], "seen": 1}', "finite"),
        ('{"type": "prompt", "text": "walk"}', "seen"),
    ],
)
def test_a_malformed_request_does_nothing_and_is_told_why(served, text, cause):
    with served.connect() as connection:
        connection.send(text)
        with pytest.raises(ConnectionClosedError, match=cause):
            connection.recv(30)
    assert served.requests == []


def test_closing_does_not_wait_for_an_answer_that_never_comes():
    asked = threading.Event()
    closed = threading.Event()
    gave_up = []

    def answer(request):
        asked.set()
        gave_up.append(not closed.wait(20))

    server = PageServer("127.0.0.1", 0, {}, answer)
    with client.connect(f"{server.url.replace('http', 'ws')}/socket", proxy=None) as connection:
        connection.send('{"type": "view"}')
        assert asked.wait(30)
        server.close()
        closed.set()
    assert True not in gave_up


def test_only_its_own_page_may_command_the_robot(served):
    with served.connect(origin=served.server.url):
        pass
    with pytest.raises(InvalidStatus, match="403"), served.connect(origin="http://other.test"):
        pass


@pytest.mark.parametrize(("host", "status"), [("localhost:9000", 200), ("[::1]:80", 200), ("other.test:8080", 403)])
def test_a_tunnel_may_change_the_port_but_no_other_name_is_answered(served, host, status):
    assert served.get("/", Host=host)[0] == status


@pytest.mark.parametrize(
    ("path", "headers"),
    [("/", {"Host": "["}), ("/socket", {"Origin": "http://["}), ("/", {"Host": "localhost", "host": "localhost"})],
)
def test_a_malformed_header_is_refused_without_a_traceback(served, caplog, path, headers):
    assert served.get(path, **headers)[0] == 400
    assert "Traceback" not in caplog.text


def test_it_takes_a_later_port_if_its_own_is_in_use(served):
    with closing(Served(served.port)) as second:
        assert second.port > served.port
        assert second.get("/")[0] == 200


def test_the_last_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 65535)), pytest.raises(ConfigError, match="set viewer_port"):
        Served(65535)
