import re
from datetime import datetime
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.harness import close_ticket

ZONE = "Asia/Kolkata"


def test_tooltips_are_in_the_readers_time_and_the_legend_keeps_the_period(baize, signed_in, id):
    baize.approve(baize.start(close_ticket(id)))
    page = signed_in(baize, "/ui/overview", timezone_id=ZONE, locale="en-GB")
    tip = page.locator(".outcomes rect title")
    start = datetime.fromisoformat(tip.locator("time").get_attribute("datetime")).astimezone(ZoneInfo(ZONE))
    expect(tip).to_have_text(re.compile(rf"From {start.day} \w+ {start:%Y, %H}:30: 1 succeeded"))
    assert "UTC" not in page.locator("main").inner_html()

    page.get_by_role("link", name="1 succeeded").click()
    expect(page.get_by_label("From")).not_to_have_value("")
    expect(page.locator("a.item")).to_have_count(1)
