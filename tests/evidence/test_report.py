from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from baize.evidence.report import Result, exit_status, render, summary
from tests.evidence.runs import call, verdict

GOOD, BAD = verdict(call("get") + call("update")), verdict(call("update"))
AWKWARD = "<b>|*链*\x00\x1b[2J\n[x](y) _z_ &amp;"


def test_junit_tells_failures_from_errors_and_stays_well_formed():
    results = [Result("a", GOOD), Result(AWKWARD, BAD), Result("c", error="c.json: broken")]
    suite = ElementTree.fromstring(render(results, "junit").encode()).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"]]
    assert suite[1].get("name").startswith("<b>|*链*")
    assert suite[1][0].text == BAD.notes[0]


def test_markdown_keeps_text_as_text():
    html = MarkdownIt().enable("table").render(render([Result(AWKWARD, BAD)], "markdown"))
    assert "<td>&lt;b&gt;|*链*  [2J [x](y) _z_ &amp;amp;</td>" in html


def test_text_sends_no_control_character_to_a_terminal():
    lines = render([Result(AWKWARD, BAD)], "text").split("\n")
    assert all(line.isprintable() for line in lines)
    assert lines[1:] == [f"       {BAD.notes[0]}", "0 passed, 1 failed, 0 could not be scored"]


@pytest.mark.parametrize("form", ["text", "json", "junit", "markdown"])
def test_extra_fields_appear_in_every_format(form):
    assert "regressed" in render([Result("a", BAD, extra={"change": "regressed"})], form)


def test_ok_overrules_the_verdict():
    assert exit_status([Result("a", BAD, ok=True)]) == 0
    assert exit_status([Result("a", error="no answer", ok=False)]) == 1


def test_a_known_bad_run_counts_as_passed_but_does_not_pass():
    report = summary([Result("a", verdict(call("update"), expect_codes=["PAR"]))])
    assert (report["passed"], report["failed"]) == (1, 0)
    assert (report["results"][0]["pass"], report["results"][0]["as_expected"]) == (False, True)


def test_no_case_at_all_is_status_2():
    assert exit_status([]) == 2
