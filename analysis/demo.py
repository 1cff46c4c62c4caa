"""Records the run that `graft demo` unpacks, and packs it: python analysis/demo.py [RUN]."""

import io
import json
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

from graft.commands.demo import RECORDED

COMMAND = "graft run --limit 150 --probes 8 --twins builtin --twin-count 3 --twin-scope solvable"


def main(run: Path) -> None:
    subprocess.run([sys.executable, "-m", *shlex.split(COMMAND), "--out", str(run)], check=True)
    header = json.loads((run / "run.json").read_text()) | {"notes": [RECORDED + COMMAND]}
    files = {str(path.relative_to(run)): path.read_bytes() for path in sorted(run.rglob("*.jsonl"))}
    with tarfile.open(Path(__file__).parents[1] / "graft/demo.tar.xz", "w:xz", preset=9) as archive:
        for name, content in (files | {"run.json": json.dumps(header, indent=2).encode()}).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/recording"))
