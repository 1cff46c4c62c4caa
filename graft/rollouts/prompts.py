"""A logged prompt that a chat template has already been applied to."""

import re
from dataclasses import replace

from graft.records import Problem
from graft.rollouts.fields import messages_in

_SPECIAL = r"<[|｜][^|｜<>]{1,40}[|｜]>"
_USER_TURN = re.compile(
    r"<\|im_start\|>user\n|<\|start_header_id\|>user<\|end_header_id\|>|<start_of_turn>user\n|<[|｜]user[|｜]>"
    r"|<\|start\|>user<\|message\|>|\[INST\]",
    re.IGNORECASE,
)
_TURN_END = re.compile(rf"{_SPECIAL}|<end_of_turn>|\[/INST\]|</s>")
_OPENS_TEMPLATE = re.compile(rf"{_SPECIAL}|<bos>|<s>|<start_of_turn>|\[INST\]")
_AWAITS_REPLY = re.compile(r"(?:assistant|\nmodel)\s*(?:<think>\s*(?:</think>\s*)?)?\Z")


def untemplated(problem: Problem, logged: str, is_decoded: bool = False) -> Problem:
    """`problem` with the user's last turn as its question, so that no template is ever applied twice.

    `logged` is its question as the log has it. `is_decoded` says that the writer always strips the special tokens.
    """
    if _OPENS_TEMPLATE.match(logged) and len(turns := _USER_TURN.split(logged)) > 1:
        question = _TURN_END.split(turns[-1], maxsplit=1)[0].strip()
        return replace(problem, question=question or problem.question, prompt=logged)
    chat = messages_in(logged) if is_decoded or _AWAITS_REPLY.search(logged[-60:]) else None
    if is_decoded:
        chat = chat or ({"role": "user", "content": logged},)
    return replace(problem, question=chat[-1]["content"], messages=chat, prompt=logged) if chat else problem
