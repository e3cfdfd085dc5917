"""One record a line, as text or JSON. What code passes as `extra` becomes its fields."""

import json
import logging
import re
import sqlite3
import sys
import traceback

from baize.operations.settings import OperationsSettings
from baize.store.stamps import rfc3339

STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# Other exceptions quote the value that they choked on, which may be a secret or someone's text.
QUOTABLE = (sqlite3.Error, ImportError, NameError)
BARE = re.compile(r"[\w.:/@+-]+", re.ASCII)


class Lines(logging.Formatter):
    def __init__(self, settings: OperationsSettings) -> None:
        super().__init__()
        self._json = settings.log_format == "json"
        self._debugging = settings.log_level == "debug"

    def format(self, record: logging.LogRecord) -> str:
        time, level, message = rfc3339(record.created), record.levelname.lower(), record.getMessage()
        fields = {name: value for name, value in vars(record).items() if name not in STANDARD}
        trace = self._trace(record.exc_info[1]) if record.exc_info else ""
        if self._json:
            head = {"time": time, "level": level, "logger": record.name, "pid": record.process}
            whole = head | {"message": message} | fields | ({"traceback": trace} if trace else {})
            return json.dumps(whole, default=str)
        pairs = "".join(f" {name}={_word(str(value))}" for name, value in fields.items())
        line = message if message.isprintable() else json.dumps(message)
        return f"{time} {level} {line}{pairs}\n{trace}".rstrip()

    def _trace(self, error: BaseException | None) -> str:
        chain: list[BaseException] = []
        while error and error not in chain:
            chain.insert(0, error)
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        return "\n".join(
            f"Traceback (most recent call last):\n{''.join(traceback.format_tb(one.__traceback__))}"
            + type(one).__qualname__
            + (f": {one}" if self._debugging or isinstance(one, QUOTABLE) else "")
            for one in chain
        )


def configure(settings: OperationsSettings) -> None:
    lines, handler = Lines(settings), logging.StreamHandler(sys.stderr)
    handler.setFormatter(lines)
    handler.addFilter(_is_wanted)
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.getLogger("baize").setLevel(settings.log_level.upper())
    for own in logging.getLogger("gunicorn.error").handlers:
        own.setFormatter(lines)


def _is_wanted(record: logging.LogRecord) -> bool:
    """Libraries log URLs and bodies, and some set their own level, as `openai` does from OPENAI_LOG."""
    return record.name.partition(".")[0] == "baize" or record.levelno >= logging.ERROR


def _word(text: str) -> str:
    return text if BARE.fullmatch(text) else json.dumps(text)
