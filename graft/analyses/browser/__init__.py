"""The data behind the page's problem browser. It is plain facts: the page's scripts word and typeset them."""

from dataclasses import dataclass

from graft.analyses.browser.chains import RunChains
from graft.analyses.browser.entries import Entries
from graft.analyses.browser.filters import Filter, offered
from graft.analyses.browser.parts import Batches, to_json
from graft.analyses.browser.visits import HistoryChains
from graft.analyses.causes.words import ADVICE
from graft.analyses.data import RunData
from graft.arms.base import Arm
from graft.records import BASELINES
from graft.report.style import arm_colour
from graft.store.page_files import PAGE_FOLDER, PageFiles

# A run within both limits stays one file.
MOST_BYTES_INSIDE = 10_000_000
MOST_PROBLEMS_INSIDE = 2_000
_ORDER = ("recovered", "unsolved", "solved", "incomplete")


@dataclass(frozen=True)
class Browser:
    """The manifest and the parts are JSON that is safe inside a script element."""

    manifest: str
    inside: dict[str, str]  # the parts by name, unless they are in the folder
    folder: str | None
    filters: list[Filter]


def collect(run: RunData, files: PageFiles) -> Browser:
    """Adds every problem and chain to `files`, a part at a time, and returns what the page itself holds."""
    if len(run.problems) > MOST_PROBLEMS_INSIDE:
        files.move_beside()
    entries = Entries(run)
    chains = HistoryChains(run, run.history, files) if run.history else RunChains(run)
    details, listing = Batches(files), Batches(files)
    for row in sorted(range(len(run.problems)), key=lambda row: _ORDER.index(run.verdicts[row])):
        entry = entries.of(row)
        entry["part"] = details.add([chains.record(problem) for problem in entries.family(row)])
        listing.add([entry])
    detail_parts = details.finish()
    parts = {
        "list": listing.finish(),
        "details": detail_parts,
        # A long history has too many parts for the page to name them all.
        "visits": files.add(to_json(chains.parts)) if isinstance(chains, HistoryChains) else None,
    }
    folder = PAGE_FOLDER if files.is_beside else None
    manifest = {
        **parts,
        "folder": folder,
        "identity": files.identity,
        "problems": len(run.problems),
        "arms": [[arm.name, arm_colour(arm.name), _role(run, arm)] for arm in run.table.arms],
        "causes": ADVICE,
        "baselines": BASELINES,
        "twinArm": entries.twin_arm,
    }
    inside = {name: _script_safe(content) for name, content in files.inside.items()}
    return Browser(_script_safe(to_json(manifest)), inside, folder, offered(entries.counts, run.table.tries))


def _role(run: RunData, arm: Arm) -> str | None:
    """Names the arms that the page folds away, since they only measure something and may be many."""
    if arm.edit and arm.edit.null_index is not None:
        return "null"
    return "measure" if arm in run.table.measures else None


def _script_safe(json: bytes) -> str:
    return json.decode().replace("<", "\\u003c")
