import threading
from http.server import ThreadingHTTPServer

import pytest

import graft
from tests.backends.standin import KEY, Handler, right


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("GRAFT_API_KEY", KEY)
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 128)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        vars(mock).update(answer=right, seen=[], busy=0, most=0, lock=threading.Lock(), handle_error=lambda *_: None)
        mock.schema = None
        mock.card = {"id": "served", "owned_by": "vllm"}
        mock.streams = True
        mock.headers = []
        mock.url = f"http://127.0.0.1:{mock.server_port}/v1"
        threading.Thread(target=mock.serve_forever, args=(0.02,), daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def hosted(server, data, tmp_path):
    study = graft.Study(model="served", endpoint=server.url, data=data, limit=4, k=2, out=tmp_path / "run")
    return study.replace(max_new_tokens=1024)
