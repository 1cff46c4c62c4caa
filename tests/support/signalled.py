"""Runs `graft run`, and signals itself once ten chains are stored. It takes the signal, the folder, and flags."""

import signal
import sys
from pathlib import Path

from graft.cli import main
from tests.support.helpers import no_figures, once_stored

if __name__ == "__main__":
    number, out, *flags = sys.argv[1:]
    sys.argv[1:] = ["run", f"--out={out}", "--batch-size=4", *flags]
    with no_figures(), once_stored(Path(out), 10, lambda: signal.raise_signal(int(number))):
        main()
