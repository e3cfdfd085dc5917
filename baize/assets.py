"""Where templates, static files and migrations are: inside the package in a wheel, beside it in a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent
