"""Keys among the request arguments."""

import pytest

from graft.errors import GraftError
from graft.study.secrets import check_request_args

VALUE = "q7Zp2mXw9Lr4Tn8v"
NAMES = "api_key apiKey APIKEY x-api-key key token hf_token access_token Authorization auth client_secret password"
WITH_KEYS = [
    *({name: VALUE} for name in NAMES.split()),
    {"extra_headers": {"Ocp-Apim-Subscription-Key": VALUE}},
    {"extra_body": {"providers": [{"name": "a", "credentials": {"id": VALUE}}]}},
    {"headers": [["X-Mine", f"Bearer {VALUE}"]]},
    {"headers": f'{{"api-key": "{VALUE}"}}'},
    {"user": f"sk-proj-{VALUE}"},
    {"note": f"mine is hf_{VALUE}"},
    {"callback": f"https://me:{VALUE}@host.invalid/"},
    {"callback": f"https://host.invalid/?key={VALUE}"},
    {f"sk-{VALUE}": True},
]
ORDINARY = [
    {"max_tokens": 9, "max_completion_tokens": 9, "stop_token_ids": [1, 2], "skip_special_tokens": False},
    {"thinking": {"type": "enabled", "budget_tokens": 1024}, "reasoning_effort": "low", "temperature": None},
    {"chat_template_kwargs": {"eos_token": "</s>", "add_bos_token": True}, "timings_per_token": True},
    {"prompt_cache_key": "task-2024-spring-run", "logit_bias": {"50256": -100}, "user": "risk-assessment-Team7"},
    {"stop": ["Basic arithmetic", "The key is"], "metadata": {"author": "me"}, "api_key": None, "tools": []},
]


@pytest.mark.parametrize("args", WITH_KEYS)
def test_a_key_is_refused_and_not_repeated(args):
    with pytest.raises(GraftError, match="GRAFT_API_KEY") as refusal:
        check_request_args(args)
    assert VALUE not in str(refusal.value)


def test_the_users_own_key_is_known_under_any_name(monkeypatch):
    assert check_request_args({"user": VALUE}) is None
    monkeypatch.setenv("GRAFT_API_KEY", VALUE)
    with pytest.raises(GraftError, match="in user"):
        check_request_args({"user": VALUE})


@pytest.mark.parametrize("args", ORDINARY)
def test_ordinary_arguments_pass(args):
    assert check_request_args(args) is None
