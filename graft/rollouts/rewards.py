"""A log's own rewards: which column holds them, and what grade each one is."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from graft.errors import GraftError
from graft.problems.columns import Route, fetch, listed, normal, objects_in, route_named
from graft.records import Outcome
from graft.rollouts.facts import Fields, as_number, grade_rank
from graft.rollouts.fields import decoded, verdict_of
from graft.rollouts.options import ImportOptions
from graft.rollouts.responses import Response, Rollout

_OUTCOMES: dict[bool | None, Outcome] = {True: "correct", False: "wrong", None: "no_reward"}
_LIKE_A_REWARD = re.compile(r"reward|score|success|solved|resolved")
_OF_FORM_ALONE = re.compile(r"format|len(?:gth)?|tag|count|repetition|penalty|std|rewardmodel")
_PLAIN = ("reward", "rewards", "score", "scores")
_UNRANKED = 99


def candidates(rows: Sequence[Fields]) -> dict[Route, int]:
    """The columns that may hold a reward, each with its rank: the lowest is the likeliest."""
    routes: list[Route] = [(name,) for name in dict.fromkeys(name for row in rows for name in row)]
    routes += [(*parent, normal(key)) for parent, keys in objects_in(rows) for key in keys]
    ranks = {}
    for route in routes:
        path = ".".join(route)
        rank = grade_rank(path)
        if rank is None and _LIKE_A_REWARD.search(normal(path)) and not _OF_FORM_ALONE.search(normal(path)):
            rank = _UNRANKED
        if rank is not None and any(_number(value) is not None for value in _values(rows, route)):
            ranks[route] = rank
    return ranks


def reward_route(responses: Sequence[Response], options: ImportOptions, replies: Route | None) -> Route:
    """Where the rewards are, judging by a file's first `responses`. Doubt is refused."""
    rows = [response.fields for response in responses]
    names = list(dict.fromkeys(name for row in rows for name in row))
    if options.reward_column:
        return _named_route(rows, names, options.reward_column, replies)
    ranks = {
        route: rank
        for route, rank in candidates(rows).items()
        if any(reward_of(response, route) is not None for response in responses)
    }
    ranks = ranks or {(name,): 0 for name in names if normal(name) in _PLAIN and _is_unfilled(rows, (name,))}
    if options.reward_threshold is not None:  # a threshold is meant for the reward, and for no flag beside it
        ranks = {route: rank for route, rank in ranks.items() if normal(route[-1]) in _PLAIN} or ranks
    if not ranks:
        raise GraftError(f"no column holds a reward for each reply, among: {listed(names)}. Give --reward-column.")
    first, *rivals = [route for route, rank in ranks.items() if rank == min(ranks.values())]
    if any(list(_values(rows, rival)) != list(_values(rows, first)) for rival in rivals):
        paths = listed([".".join(route) for route in (first, *rivals)])
        raise GraftError(f"several columns may hold the reward: {paths}. Choose one with --reward-column.")
    return first


def _named_route(rows: Sequence[Fields], names: Sequence[str], path: str, replies: Route | None) -> Route:
    paths = [path]
    if replies and normal(path).startswith(f"{normal(replies[0])}."):  # what lies beside a reply is among its fields
        paths = [path.split(".", cut)[-1] for cut in range(1, path.count(".") + 1)]
    for route in filter(None, (route_named(names, it) for it in paths)):
        has_numbers = any(_number(value) is not None for value in _values(rows, route))
        if has_numbers or (not route[1:] and _is_unfilled(rows, route)):
            return route
    raise GraftError(f"--reward-column {path} holds no reward for each reply. The columns are: {listed(names)}.")


def _is_unfilled(rows: Sequence[Fields], route: Route) -> bool:
    """Whether a column is empty so far. Later rows may fill it."""
    return all(value is None for value in _values(rows, route))


def _values(rows: Sequence[Fields], route: Route) -> Iterator[Any]:
    for row in rows:
        value = decoded(fetch(row, route)) if route[0] in row else None
        yield from value if isinstance(value, list) else [value]


def reward_of(response: Response, route: Route) -> Any:
    """One value for several replies, such as their mean, is the reward of none of them."""
    if route[0] not in response.fields:
        return None
    value = decoded(fetch(response.fields, route))
    if route[0] in response.own and not (isinstance(value, list) and len(value) == 1):
        return value
    return value[response.place] if isinstance(value, list) and len(value) == response.total else None


def graded(rollout: Rollout, reward: Any, options: ImportOptions) -> Rollout:
    """The rollout with its source's grade, which is its only grade under `--grades source`."""
    if not options.has_source_grades and options.reward_threshold is None:
        return rollout._replace(correct=verdict_of(reward))
    correct = _is_right(reward, options.reward_threshold)
    return rollout._replace(correct=correct, source_outcome=_OUTCOMES[correct] if options.has_source_grades else None)


def _is_right(reward: Any, threshold: float | None) -> bool | None:
    if (number := as_number(reward)) is None:
        is_missing = str(reward).strip().lower() in ("none", "null", "nan", "n/a", "na", "")
        if (verdict := verdict_of(reward)) is None and not is_missing:
            raise GraftError(f"the reward {str(reward)[:40]!r} is no number. Mend it, or give --reward-column.")
        return verdict
    if threshold is not None:
        return number >= threshold
    if number not in (0, 1):
        raise GraftError(
            f"the reward {number:g} is neither 0 nor 1. Give the least reward that is right with --reward-threshold."
        )
    return number == 1


def _number(value: Any) -> float | None:
    number = as_number(value)
    return verdict_of(value) if number is None else number
