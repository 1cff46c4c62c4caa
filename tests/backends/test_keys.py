"""Which server is sent which key."""

import pytest

from graft.backends.credentials import headers_for
from graft.backends.endpoint import Failed
from graft.errors import GraftError
from tests.backends.standin import KEY, ask, completion, refusal

OPENAI = {
    "OPENAI_API_KEY": "private-key",
    "OPENAI_ADMIN_KEY": "private-admin",
    "OPENAI_ORG_ID": "private-org",
    "OPENAI_PROJECT_ID": "private-project",
    "OPENAI_CUSTOM_HEADERS": "X-Team: private-team",
}


@pytest.fixture(autouse=True)
def openai_variables(monkeypatch):
    for name, value in OPENAI.items():
        monkeypatch.setenv(name, value)


def test_openai_gets_its_own_variables(monkeypatch):
    monkeypatch.setenv("GRAFT_API_KEY", KEY)
    assert headers_for("https://api.openai.com/v1") == {
        "Authorization": "Bearer private-key",
        "OpenAI-Organization": "private-org",
        "OpenAI-Project": "private-project",
        "X-Team": "private-team",
    }


@pytest.mark.parametrize(
    "url",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com:8443/v1",
        "https://api.openai.com.host.invalid/v1",
        "https://host.invalid/api.openai.com/v1",
        "https://my-api.openai.com/v1",
    ],
)
def test_a_similar_address_gets_none_of_them(url, monkeypatch):
    monkeypatch.delenv("GRAFT_API_KEY", raising=False)
    assert headers_for(url) == {}


def test_another_server_gets_its_own_key_or_none(server, hosted, monkeypatch):
    ask(hosted)
    monkeypatch.delenv("GRAFT_API_KEY")
    ask(hosted)
    assert [body["key"] for body in server.seen] == [f"Bearer {KEY}", None]
    assert "private" not in "".join(server.headers)


def test_a_redirect_is_not_followed(server, hosted):
    server.answer = lambda body: (307, {})
    with pytest.raises(GraftError, match="redirect"):
        ask(hosted)
    assert len(server.seen) == 1


def test_a_key_that_the_server_repeats_goes_no_further(server, hosted):
    server.answer = lambda body: completion(f"It is {KEY}.")
    assert ask(hosted).chain.text == "It is [key]."
    server.answer = lambda body: refusal("x" * 280 + KEY, 500)
    with pytest.raises(Failed) as failure:
        ask(hosted)
    assert KEY[:7] not in str(failure.value)
