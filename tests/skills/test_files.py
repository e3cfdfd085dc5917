import stat
import struct
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.errors import Invalid, Refusal, TooLarge
from baize.skills.files import MOST_UNPACKED_BYTES, read_folder, read_upload
from baize.skills.pack import pack_of
from baize.skills.skill import Skill
from tests.skills.packs import skill_text, zipped

TEXT = skill_text()
TRIAGE = Skill("triage", "Sorts tickets.", "Read before you write.", ("get_ticket",))
CASES = "cases:\n- {input: Hi, protocol: V0, required_reads: [], consequential: []}\n"


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n\n" + TEXT.replace("---\n", "---  \n"),
        TEXT.replace("name:", "Name:"),
        TEXT.replace("[get_ticket]", "get_ticket, get_ticket"),
        TEXT.replace("tools:", "license: MIT\nmetadata: {version: 2}\ntools:"),
        TEXT.replace("Sorts tickets.", ">\n  Sorts\n  tickets."),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text):
    pack = read_upload(text.encode(), "Skill.MD")
    assert pack.skill == pack_of(pack.named).skill == TRIAGE


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"Just text", "start with front matter"),
        (b"---\nname: a\n---\nText", "description"),
        (b"---\ndescription: b\n---\nText", "name: use up to 64"),
        (b"---\nname: ../up\ndescription: b\n---\nText", "name: use up to 64"),
        (b"---\nname: a\ndescription: b\n---\n", "no instructions"),
        (b"---\nname: a\ndescription: use: when\n---\nText", "line 3"),
        (TEXT.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(data, said):
    with pytest.raises(Invalid, match=said):
        read_upload(data, "SKILL.md")


@pytest.mark.parametrize("folder", ["", "triage/", "repo\\skills\\triage\\"])
def test_a_zip_gives_the_skill_and_the_cases_beside_it(folder):
    files = {
        f"{folder}SKILL.md": TEXT,
        f"{folder}eval.yml": CASES,
        "__MACOSX/SKILL.md": "",
        "logo.png": b"\xff",
    }
    pack = read_upload(zipped(files), "any.zip")
    assert (pack.skill, [case.id for case in pack.cases()]) == (TRIAGE, ["case-1"])


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/etc/x", "..\\x", "C:\\x", "link"])
def test_a_zip_with_a_path_outside_its_folder_is_refused(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK if name == "link" else stat.S_IFREG) << 16
    with pytest.raises(Invalid, match="outside its folder"):
        read_upload(zipped({"SKILL.md": TEXT, entry: "x"}), "skill.zip")


@pytest.mark.parametrize(
    "more", [{"big": bytes(MOST_UNPACKED_BYTES)}, dict.fromkeys(map(str, range(1000)), "")]
)
def test_a_zip_that_unpacks_past_the_limit_is_refused(more):
    with pytest.raises(TooLarge, match="unpacks to more than"):
        read_upload(zipped({"SKILL.md": TEXT} | more), "skill.zip")


def test_a_zip_that_understates_its_size_is_refused():
    text = TEXT + " " * 2 * MOST_UNPACKED_BYTES
    data = zipped({"SKILL.md": text}).replace(struct.pack("<I", len(text)), struct.pack("<I", len(TEXT)))
    with pytest.raises(Invalid, match="cannot be read as a zip"):
        read_upload(data, "skill.zip")


def test_cases_that_could_not_run_are_refused_with_the_skill():
    with pytest.raises(Invalid, match="the case case-1 needs input"):
        pack_of(TEXT, CASES.replace("input: Hi, ", ""))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_zip_is_refused_or_gives_the_same_instructions(damage):
    data = bytearray(zipped({"SKILL.md": TEXT, "EVAL.yaml": CASES}))
    for at, byte in damage:
        data[at % len(data)] = byte
    with suppress(Refusal):
        assert read_upload(bytes(data), "skill.zip").skill == TRIAGE


def test_a_folder_names_a_skill_that_has_no_name_and_two_may_not_share_one(tmp_path):
    for folder, text in {"first": TEXT.replace("name: triage\n", ""), "second": TEXT, "notes": None}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / ("SKILL.md" if text else "README.md")).write_text(text or "")
    assert list(read_folder(tmp_path)) == ["first", "triage"]
    (tmp_path / "first/SKILL.md").write_text(TEXT)
    with pytest.raises(Invalid, match="called 'triage' too"):
        read_folder(tmp_path)
