#!/usr/bin/env python3
"""The offline scorer, the same command as `baize eval score`. See docs/scoring.md."""

import gc
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"


def main() -> None:
    # The second condition ends the hand-over even where .venv is not a working environment.
    elsewhere = Path(sys.prefix).resolve() != VENV.resolve() and Path(sys.executable) != PYTHON
    if elsewhere and PYTHON.exists():
        os.execv(PYTHON, [str(PYTHON), *sys.argv])
    sys.path[0] = str(ROOT)
    # Most of one case's time is start-up: spare it the search for plugins and the collector's passes.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(200_000)
    try:
        from baize.cli.score import score

        score()
    except ModuleNotFoundError as error:
        print(f"{error}. Run scripts/test or scripts/demo once: either makes .venv.", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
