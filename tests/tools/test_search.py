import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.tools.contract import Contract, Effect
from baize.tools.search import Ranker

THINGS = """order invoice customer coupon ticket warehouse supplier branch webhook release label product
shipment contract calendar""".split()  # noqa: SIM905
ACTIONS = [
    ("list", "GET", ""),
    ("create", "POST", ""),
    ("get", "GET", "/{id}"),
    ("update", "PATCH", "/{id}"),
    ("delete", "DELETE", "/{id}"),
]


def tool(name, description, method=None, path=None, **properties):
    effect = Effect.READ if method == "GET" else Effect.WRITE
    return Contract(name, description, {"type": "object", "properties": properties}, effect, method, path)


CATALOG = [
    *(
        tool(f"{verb}{thing.title()}", f"{verb.title()} {thing}", method, f"/{thing}s{tail}")
        for thing in THINGS
        for verb, method, tail in ACTIONS
    ),
    tool("commentOnTicket", "Add a comment to a ticket", "POST", "/tickets/{id}/comments"),
    tool("refundOrder", "Refund an order", "POST", "/orders/{id}/refunds"),
    tool("enableWebhook", "Enable a webhook", "POST", "/webhooks/{id}/enable"),
    tool("disableWebhook", "Disable a webhook", "POST", "/webhooks/{id}/disable"),
    tool("setMode", "Set the mode", "PUT", "/mode", mode={"enum": ["maintenance", "normal"]}),
    tool("op1", "查询员工的考勤记录", "GET", "/kq"),
    tool("op2", "提交报销申请", "POST", "/bx"),
    tool("op3", "撤回报销申请", "DELETE", "/bx/{id}"),
    tool("op4", "查询商品库存", "GET", "/kc"),
    tool("op5", "Prüft die Größe", "GET", "/gr"),
    tool("op6", "Show a VM", "GET", "/op6"),
    tool("op7", "List languages", "GET", "/op7"),
    tool("purge_cache", "Empties the cache."),
]


@pytest.fixture(scope="module")
def ranker():
    return Ranker(CATALOG)


@pytest.mark.parametrize(
    ("request_text", "wanted"),
    [
        ("Get rid of that voucher", "deleteCoupon"),
        ("We have a new vendor, add them", "createSupplier"),
        ("Is order 12 paid?", "getOrder"),
        ("what is on inv_204", "getInvoice"),
        ("wipe cus_9x", "deleteCustomer"),
        ("who added this label?", "getLabel"),
        ("list the VMs", "op6"),
        ("Close #12", "updateTicket"),
        ("what is the latest on 412", "getTicket"),
        ("I see no use for this label, delete it", "deleteLabel"),
        ("is 2.0.0-rc1 out?", "getRelease"),
        ("is it in TypeScript?", "op7"),
        ("Reply on #12 that it is fixed", "commentOnTicket"),
        ("Give her the money back", "refundOrder"),
        ("Turn the noisy hook off", "disableWebhook"),
        ("Turn the hook on", "enableWebhook"),
        ("Switch to maintenance", "setMode"),
        ("flush the caches", "purge_cache"),
        ("小王上个月的考勤怎么样", "op1"),
        ("把那笔报销取消掉", "op3"),
        ("我要新建一个报销", "op2"),
        ("删掉这张优惠券", "deleteCoupon"),
        ("给订单退款", "refundOrder"),
        ("how much stock is there", "op4"),
        ("GRÖSSE", "op5"),
        ("ｒｅｆｕｎｄ", "refundOrder"),
    ],
)
def test_a_request_in_everyday_words_finds_its_tool(ranker, request_text, wanted):
    assert ranker.likeliest(request_text, 1) == [wanted]


def test_a_search_that_matches_nothing_is_empty_but_a_first_turn_is_not(ranker):
    assert ranker.matching("xylophone", 5) == []
    assert len(ranker.likeliest("xylophone", 5)) == 5
    assert ranker.matching("delete warehouse", 1) == ["deleteWarehouse"]


def test_a_tool_with_a_huge_schema_does_not_win_by_its_size():
    fields = {f"q{a}{b}x": {} for a in "bcdfghjk" for b in "bcdfghj"}
    few = {name: {} for name in list(fields)[:11]}
    tools = [tool("huge", "", colour={}, **fields), tool("small", "", colour={}, **few)]
    assert Ranker(tools).likeliest("colour", 1) == ["small"]


def test_words_that_only_look_alike_do_not_match():
    ranker = Ranker([tool("listCustomFields", ""), tool("listCustomers", ""), tool("listProducts", "")])
    assert ranker.matching("customer", 3) == ["listCustomers"]
    assert ranker.matching("production", 3) == []


def test_a_payload_is_read_by_its_subject_not_its_links(ranker):
    noise = {f"{thing}s_url": f"https://example.com/{thing}s/" + "x" * 200 for thing in THINGS}
    payload = {"sender": noise, "action": "opened", "ticket": {**noise, "body": "Please refund my purchase"}}
    best = ranker.likeliest(f"This arrived:\n{json.dumps(payload, indent=2)}", 4)
    assert "refundOrder" in best
    assert any("Ticket" in name for name in best)


def test_the_question_after_a_long_paste_is_read(ranker):
    assert ranker.likeliest("zzz qqq " * 100_000 + "so please refund it", 1) == ["refundOrder"]


def test_the_agents_purpose_counts_only_when_the_request_does_not_say_what_to_do(ranker):
    giver = Ranker(CATALOG, "You hand out coupons.")
    assert "Coupon" in giver.likeliest("hello", 1)[0]
    assert "createCoupon" in giver.likeliest('{"customer": {"id": 1}}', 10)
    assert giver.likeliest("refund my order", 20) == ranker.likeliest("refund my order", 20)


def test_many_matching_words_do_not_spill_into_the_next_tool():
    words = [f"q{a}{b}x" for a in "bcdfghjklm" for b in "bcdfghjklm"]
    heavy = tool("_".join(words), "")
    ranker = Ranker([tool("before", ""), heavy, tool("after", "")], " ".join(words))
    assert ranker.matching(" ".join(words), 3) == [heavy.name]
    assert ranker.likeliest(" ".join(words), 1) == [heavy.name]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text() | st.text('{}[]":,#/@._ a1中'))
def test_any_request_gets_a_ranking(ranker, text):
    assert len(set(ranker.likeliest(text, 10))) == 10
