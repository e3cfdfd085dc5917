import json
import logging
import sqlite3

import pytest
from pydantic import ValidationError

from baize.operations.logs import Lines
from baize.operations.settings import OperationsSettings


def line(message, error=None, extra=None, **settings):
    record = logging.getLogger("baize").makeRecord(
        "baize", logging.ERROR, "", 0, message, (), error and (type(error), error, None), extra=extra
    )
    return Lines(OperationsSettings(**settings)).format(record)


def raised(text):
    try:
        try:
            raise sqlite3.OperationalError("no such table: runs")
        except sqlite3.Error as cause:
            raise ValueError(text) from cause
    except ValueError as error:
        return error


def test_text_cannot_forge_a_line_or_a_field():
    text = line("one\n2027 info two", extra={"run_id": "run_1", "agent_id": "a b=c\x1b"})
    assert text.partition(" ")[2] == r'error "one\n2027 info two" run_id=run_1 agent_id="a b=c\u001b"'


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_traceback_quotes_no_value_unless_debugging(log_format):
    error = raised("hunter" + "2")
    quiet = line("It failed", error, log_format=log_format)
    assert all(part in quiet for part in ("Traceback", "in raised", "ValueError", "no such table"))
    assert "hunter2" not in quiet
    assert "hunter2" in line("It failed", error, log_format=log_format, log_level="DEBUG")


def test_json_is_one_line_with_the_run_id():
    text = line("It failed", raised(""), {"run_id": "run_1"}, log_format="json")
    assert ("\n" in text, json.loads(text)["run_id"], json.loads(text)["level"]) == (False, "run_1", "error")


@pytest.mark.parametrize("days", [0, -1, True, "30d", float("nan")])
def test_retention_takes_only_a_number_of_days(days):
    with pytest.raises(ValidationError):
        OperationsSettings(retention_days=days)
