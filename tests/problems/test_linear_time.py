"""Text made of one repeated unit, which is where a pattern that backtracks gets stuck."""

import importlib
import pkgutil
import random
import re
from contextlib import suppress

from graft import GraftError
from graft.problems.golds import gold_of, options_of
from graft.records import Problem
from graft.rewrites.passage import Passage
from graft.rewrites.spans import protected
from graft.rewrites.written import cleaned
from graft.rollouts.faults import detokenised
from graft.tables.cells import guarded, restored
from tests.support.helpers import hang_guard

UNITS = [*" \n\t1a,.'\"{$(#|A", "\\,", "1,", "1.", "a ", "A) ", "\\text{", "\\boxed{", "####", "www.", "as ", "Ġ", "▁"]
OPENERS = ["", "", "sep=,", "A) ", "$", "\\text", "[", "'", "1", "The "]
# Only ever given a short text, or tried at its start alone.
ANCHORED = {"_AMOUNT", "_FORMULA", "_GUARDED", "_LABELLED", "_FILE", "_INLINE", "_DEED", "_OPENS_LEANING", "_SEP"}
SIZE = 120_000  # a linear pattern takes milliseconds, and a quadratic one minutes


def texts(rng, count):
    for _ in range(count):
        unit = "".join(rng.choices(UNITS, k=rng.choice([1, 1, 2])))
        yield rng.choice(OPENERS) + unit * (SIZE // len(unit)) + "!"


def readers():
    for package in map(importlib.import_module, ("graft.tables", "graft.problems", "graft.rollouts", "graft.rewrites")):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            for name, value in vars(importlib.import_module(module.name)).items():
                if isinstance(value, re.Pattern):
                    yield f"{module.name}.{name}", value.fullmatch if name in ANCHORED else value.findall
    for read in (gold_of, options_of, protected, cleaned, detokenised, guarded, restored):
        yield read.__name__, read
    yield "Passage", lambda text: Passage(Problem("0", text, "1")).is_english


def test_repeated_units_take_linear_time():
    rng = random.Random(0)
    for name, read in readers():
        for text in texts(rng, 3):
            with hang_guard((name, text[:20])), suppress(GraftError):
                read(text)
