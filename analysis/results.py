"""The results page's figures, from the committed summaries; with --runs, first those summaries from finished runs.

python analysis/results.py --runs runs/small
"""

import argparse
import json
from pathlib import Path
from typing import Any

import graft
from graft.analyses.base import Summary
from graft.analyses.presenting import sections
from graft.analyses.repeating import shown_settings
from graft.report.style import encode
from graft.store.folder import Folder

ROOT = Path(__file__).parent.parent
FIGURES = {
    "svamp": ("recovery", "spending", "divergence"),
    "sweep": ("places",),
    "fragility": ("ccd", "predictor"),
    "robustness": ("robustness",),
}


def shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shortened(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def summarise(folder: Path) -> str:
    """JSON with a line for each key, and no problem's text or local path."""
    run = graft.open_run(folder)
    settings = shown_settings(Folder(folder).read_header())
    summary = {**shortened(run.summary()), "model": settings["model"], "data": settings["data"], "settings": settings}
    lines = (f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in summary.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=Path, help="the folder that holds a run for each study")
    parser.add_argument("--summaries", type=Path, default=ROOT / "experiments/results")
    parser.add_argument("--figures", type=Path, default=ROOT / "docs/figures")
    args = parser.parse_args()
    for folder in (args.summaries, args.figures):
        folder.mkdir(parents=True, exist_ok=True)
    for study, names in FIGURES.items():
        file = args.summaries / f"{study}.json"
        if args.runs and (args.runs / study).exists():
            file.write_text(summarise(args.runs / study))
        for section in sections(Summary.from_json(json.loads(file.read_text()))) if file.exists() else ():
            if section.name in names and (figure := section.figure()):
                (args.figures / f"{study}-{section.name}.png").write_bytes(encode(figure, "png"))
                print(f"{study}: {section.reading}")


if __name__ == "__main__":
    main()
