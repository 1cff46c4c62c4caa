"""Data sets on the Hugging Face hub."""

import re
from collections.abc import Iterator
from pathlib import Path

from graft.errors import GraftError
from graft.tables.grids import choose_split
from graft.tables.values import Row

_MATH_SUBJECTS = (
    *("algebra", "counting_and_probability", "geometry", "intermediate_algebra"),
    *("number_theory", "prealgebra", "precalculus"),
)
# Each short name's repository and default configs.
SHORT_NAMES: dict[str, tuple[str, tuple[str | None, ...]]] = {
    "gsm8k": ("openai/gsm8k", ("main",)),
    "math": ("EleutherAI/hendrycks_math", _MATH_SUBJECTS),
    "math500": ("HuggingFaceH4/MATH-500", (None,)),
    "mmlu-pro": ("TIGER-Lab/MMLU-Pro", (None,)),
}
# Sets whose golds are positions, so that a small subject or split of one needs no --gold-is.
GOLD_IS = {
    **dict.fromkeys(("cais/mmlu", "hails/mmlu_no_train", "mmlu-pro", "TIGER-Lab/MMLU-Pro"), "from-0"),
    "allenai/winogrande": "from-1",
}
_FILE = re.compile(r".*\.(jsonl?|ndjson|csv|tsv|txt|xlsx?|parquet|arrow|gz|zst|bz2|xz)", re.IGNORECASE)


def is_hub_name(name: str) -> bool:
    """`owner/name`, unless that is, or looks like, something on this disk."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not _FILE.fullmatch(name) and not Path(name).exists()


def load_rows(name: str, split: str | None, config: str | None) -> Iterator[Row]:
    """Without `split`: the test split, or the only one."""
    import datasets

    repository, configs = SHORT_NAMES.get(name) or (name, dict(SHORT_NAMES.values()).get(name, (None,)))
    for part in (config,) if config else configs:
        try:
            splits = datasets.load_dataset(repository, part)
        except Exception as error:  # the library raises many kinds, from several packages
            cause = " ".join(str(error).split())[:300]
            raise GraftError(
                f"Cannot load the hub data set {repository}: {cause} "
                "Check the name, --config and your access, or give a local file."
            ) from error
        chosen = choose_split(splits, split, repository)
        for number, fields in enumerate(splits[chosen], 1):
            yield Row(f"row {number} of {part or 'default'}/{chosen}", fields)
