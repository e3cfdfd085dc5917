import csv
import io
from contextlib import closing

from baize.access import audit, audit_export
from baize.store.database import Store


def test_no_cell_of_a_long_export_is_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1", "＝1"] * 200
    with closing(Store(tmp_path / "baize.db")) as store:
        with store.write() as tx:
            for text in texts:
                audit.record(tx, "ann", "tool.changed", text, resource=text)
        sheet = b"".join(audit_export.spreadsheet(store, audit.Filter())).decode("utf-8-sig")
    rows = csv.DictReader(io.StringIO(sheet, newline=""))
    assert [(row["subject"], row["resource"]) for row in rows] == [
        (f"'{text}",) * 2 for text in reversed(texts)
    ]


def test_part_of_an_address_is_found_in_any_letter_case_and_has_no_wildcards(tmp_path):
    with closing(Store(tmp_path / "baize.db")) as store:
        with store.write() as tx:
            for resource in ("/A_b", "/axb", "/a%b", "/a!b"):
                audit.record(tx, "ann", "tool.changed", "tool", resource=resource)
        for part, found in (("a_B", "/A_b"), ("%", "/a%b"), ("!", "/a!b")):
            page = audit.search(store, audit.Filter(resource=part), 9)
            assert [entry.resource for entry in page.items] == [found]
