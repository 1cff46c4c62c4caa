"""`--endpoint` against a mock on loopback that misbehaves."""

import json
import threading
from collections import Counter
from pathlib import Path

import httpx2
import pytest

import graft
from tests.backends.standin import KEY, completion, right
from tests.support.helpers import assert_refused, exported, parse_jsonl, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")


def test_samples_greedy_and_resamples_within_the_bound(server, hosted, cli):
    crowded = threading.Event()

    def answer(body):
        if server.busy > 1:
            crowded.set()
        if len(server.seen) > 1:  # the first request goes alone
            assert crowded.wait(60)
        return completion("\\boxed{9}", reasoning_content="\\boxed{1}") if body["temperature"] else right(body)

    server.answer = answer
    run = graft.run(hosted, concurrency=3, top_k=20)
    found = run.summary()
    assert {row["arm"] for row in exported(run)} == {"greedy", *(f"sample:{i}" for i in range(4))}
    assert (found["stratum"], found["verdicts"]["recovered"], found["recovery"]["grafts"]) == (4, 4, None)
    assert found["unavailable"] == ["grafts", "branch"] and found["recovery"]["curves"]["resample"][0]["tokens"] == 7
    assert (
        1 < server.most <= 3 and len(server.seen) == 20 and {body["key"] for body in server.seen} == {f"Bearer {KEY}"}
    )
    assert len({body["seed"] for body in server.seen if body.get("top_k") == 20}) == 16
    stored = b"".join(path.read_bytes() for path in run.path.rglob("*") if path.is_file())
    assert KEY.encode() not in stored and b"127.0.0.1" not in stored
    assert_refused(cli("run", "--out", run.path), "--endpoint")
    assert_refused(cli("run", "--out", run.path, "--endpoint", server.url + "/other"), "another model or endpoint")
    assert_refused(cli("probe", run.path), "weights")
    assert "unavailable" in cli("run", "--out", run.path, "--endpoint", server.url).stdout and len(server.seen) == 20


TOO_LATE = 599  # stands for a reply that did not come in time
FAULTS = {
    "429": lambda: (429, {"error": {"message": f"slow down, {KEY}"}}),
    "time-out": lambda: (TOO_LATE, {}),
    "empty": lambda: completion(""),
    "null": lambda: completion(None),
    "no choices": lambda: (200, {"choices": []}),
    "filtered": lambda: completion("I", "content_filter"),
}


@pytest.fixture
def late_replies(monkeypatch):
    """A real time-out could also strike the good requests, on a busy machine."""
    handle = httpx2.AsyncHTTPTransport.handle_async_request

    async def timing_out(transport, request):
        response = await handle(transport, request)
        if response.status_code == TOO_LATE:
            await response.aclose()
            raise httpx2.ReadTimeout("")
        return response

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", timing_out)


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_failure_is_retried_then_missing_then_resumed(fault, server, hosted, caplog, late_replies):
    tries, doomed = Counter(), graft.load_problems(hosted.data, limit=4)[0].question

    def answer(body):
        tries[request := json.dumps(body)] += 1
        return fault() if doomed in request or tries[request] == 1 else right(body)

    server.answer = answer
    first = graft.run(hosted, retries=1, concurrency=12).summary()
    assert (first["solved"], first["stratum"], first["undecided"], first["chains"]["total"]) == (3, 0, 1, 9)
    assert "3 requests failed" in caplog.text and KEY not in caplog.text
    server.answer, server.seen = right, []
    assert graft.run(hosted).summary()["solved"] == 4 and len(server.seen) == 3


def test_a_refusal_stops_at_once_and_does_not_tie_the_folder(server, hosted, cli):
    server.answer = lambda body: (401, {"error": {"message": f"bad key {KEY}"}})
    result = cli("run", "--endpoint", server.url, "--model", "typo", "--data", hosted.data, "--out", hosted.out)
    assert_refused(result, "GRAFT_API_KEY")
    assert KEY not in result.stderr
    server.answer = lambda body: (500, {})
    with pytest.raises(graft.GraftError, match=r"failing.*resume.*--endpoint"):
        graft.run(hosted, retries=0, limit=24)
    server.answer = right
    assert graft.run(hosted).summary()["solved"] == 4


def test_bad_settings(cli, tmp_path):
    result = cli("run", "--endpoint", "http://me:secret@127.0.0.1/v1", "--model", "m")
    assert_refused(result, "GRAFT_API_KEY")
    assert "secret" not in result.stderr
    assert_refused(cli("run", "--endpoint", "http://127.0.0.1:9/v1", "--out", tmp_path), "--model")
    assert_refused(cli("twins", "builtin", "--rewrites", "domain"), "--model")


def test_written_twins_are_screened_marked_and_run(server, cli, tmp_path):
    data = write_jsonl(
        tmp_path / "one.jsonl", [{"id": "p", "question": "Ann has 6 pens. What is that mod 4?", "answer": 2}]
    )
    replies = [
        "Here is the rewritten problem:\n\nTaken mod 4, what are 6 pens?",
        "Bo has 6 cats. What is that mod 5?",
        "Bo has 6 cats. What is that mod 4? The answer is plain.",
        "Ann has 6 pens.  What is that mod 4?",
    ]
    server.answer = lambda body: completion(replies.pop())
    result = cli("twins", data, "--endpoint", server.url, "--model", "m", "--rewrites", "rephrase", "--twin-count", 4)
    (twin,) = parse_jsonl(result.stdout)
    assert (twin["question"], twin["unverified"], twin["gold"]) == ("Taken mod 4, what are 6 pens?", True, "2")
    server.answer, twins = right, write_jsonl(tmp_path / "twins.jsonl", [twin])
    found = graft.run(model="m", endpoint=server.url, data=data, twins=twins, out=tmp_path / "run").summary()[
        "fragility"
    ]
    assert found["ccd"]["rate"] == 1 and found["rewrites"][0]["unverified"]


def test_a_local_model_writes_and_its_nonsense_is_refused(checkpoint, data, cli):
    result = cli(
        "twins", data, "--limit", 2, "--model", checkpoint, "--max-new-tokens", 8, "--rewrites", "domain,inject"
    )
    assert result.exit_code == 0 and "domain covers 0.0% (declined" in result.stderr


def test_a_run_with_no_cap_stores_the_servers_and_refuses_a_key_before_it_writes(server, hosted):
    server.card["max_model_len"] = 2048
    study = hosted.replace(max_new_tokens=None, limit=1)
    with pytest.raises(graft.GraftError, match="GRAFT_API_KEY"):
        graft.run(study, request_args={"extra_headers": {"api-key": "0123456789abcdef"}})
    assert not Path(study.out).exists() and not server.seen
    run = graft.run(study)
    assert json.loads((run.path / "run.json").read_text())["settings"]["max_new_tokens"] == 2048
    assert server.seen[-1]["max_tokens"] == 2048
