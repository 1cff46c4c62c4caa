"""A run's probe measurements, which stay on disk until they are asked for."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graft.errors import DiskError
from graft.records import Probe
from graft.store.journal import Address, Journal, read_at

FOLDER = "probes"


class ProbeStore:
    """Of two records for one problem and arm, the one with more steps wins."""

    def __init__(self, run: Path) -> None:
        self._journal = Journal(run / FOLDER / "measures")
        self._places: dict[str, dict[str, tuple[int, Address]]] = {}
        for place, record in self._journal.read_new():
            try:
                self._index(place, Probe(**record))
            except (TypeError, IndexError):
                self._journal.pass_over(place)

    @property
    def damaged(self) -> dict[Path, int]:
        return self._journal.damaged

    def steps(self, problem: str, arm: str) -> int:
        return self._places.get(problem, {}).get(arm, (0,))[0]

    def arms(self, problem: str) -> list[str]:
        return list(self._places.get(problem, ()))

    def read(self, problem: str, arm: str) -> Probe:
        return Probe(**read_at(self._places[problem][arm][1]))

    def add(self, probes: Iterable[Probe]) -> None:
        probes = list(probes)
        try:
            places = self._journal.append(_rounded(vars(probe)) for probe in probes)
        except OSError as error:
            raise DiskError(f"Cannot write in {self._journal.folder}: {error.strerror}.") from error
        for place, probe in zip(places, probes, strict=True):
            self._index(place, probe)

    def close(self) -> None:
        self._journal.close()

    def _index(self, place: Address, probe: Probe) -> None:
        if probe.steps > self.steps(probe.problem, probe.arm):
            self._places.setdefault(probe.problem, {})[probe.arm] = probe.steps, place


def _rounded(value: Any) -> Any:
    """To the digits that float32 has."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.8g}") if isinstance(value, float) else value
