"""The cap of a hosted run that was given none."""

from contextlib import closing

from graft.backends.dialect import cap_of
from graft.backends.endpoint import Endpoint, Failed, Rejected
from graft.endings import CAP, THINKING_CAP
from graft.errors import EndpointError
from graft.grading.find.thinking import without_thinking
from graft.study import Study

_TRIAL_CAP = 1024  # enough for a model to close its think block on the harmless question


def default_cap(study: Study) -> int:
    """The most tokens that one reply from the study's endpoint may have. It costs one short reply."""
    if given := cap_of(study.request_args):
        return given
    with closing(Endpoint(study)) as endpoint:
        cap = THINKING_CAP if _thinks(endpoint) else CAP
        return min(cap, endpoint.server.context or cap)


def _thinks(endpoint: Endpoint) -> bool:
    study = endpoint.study
    try:
        reply = endpoint.try_out(_TRIAL_CAP)
    except Rejected:
        return False  # a base model has no chat template, and takes plain prompts alone
    except Failed as error:
        raise EndpointError(f"Every request to the endpoint failed: {error}.") from None
    text = (study.prefill or "") + reply.text
    completion = reply.completion(_TRIAL_CAP)
    if reply.reasoned or without_thinking(text) != text:
        return True
    if completion and completion.stop == "length" and not completion.text.strip():
        return True  # its thinking is hidden, and took the whole cap
    # A model that chooses when to think may not do so here. OpenAI's are those that refuse the cap's older name.
    asked_to = study.request_args.get("reasoning_effort") not in (None, "none")
    return asked_to or endpoint.dialect.cap_name == "max_completion_tokens"
