import gzip
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.outbound.answer import Answer, decompressing

PLAIN = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nall"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
SPELLINGS = [
    PLAIN,
    b"HTTP/1.1 200\r\ncontent-length:3 \r\n\r\nall",
    b"HTTP/1.1 200 OK\nContent-Length: 3\n\nall",
    b"HTTP/1.1 200 OK\r\nX-Folded: a\r\n b\r\nX-Odd: \x01\xff\r\nContent-Length: 3\r\n\r\nall",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n" + PLAIN,
    CHUNKED + b"\r\n1;ext=1\r\na\r\n2 \r\nll\r\n0\r\nLink: a\r\n\r\n",
    CHUNKED + b"Content-Length: 99\r\n\r\n3\r\nall\r\n0\r\n\r\n",
]


def fed(*pieces, method="GET"):
    answer = Answer(method)
    for piece in pieces:
        answer.feed(piece)
    return answer


@pytest.mark.parametrize("sent", SPELLINGS)
@settings(derandomize=True, deadline=None, max_examples=20)
@given(size=st.integers(1, 100))
def test_every_spelling_reads_alike_wherever_it_is_cut(sent, size):
    answer = fed(*(sent[at : at + size] for at in range(0, len(sent), size)))
    assert (answer.status, answer.take(), answer.complete, answer.reusable) == (200, b"all", True, True)
    assert "Link" not in answer.headers


@pytest.mark.parametrize("more", [b"junk", b"HTTP/1.1 200", PLAIN.replace(b"200", b"500")])
def test_bytes_past_the_answer_are_no_part_of_it_and_spoil_the_connection(more):
    answer = fed(PLAIN + more)
    assert (answer.status, answer.take(), answer.complete, answer.reusable) == (200, b"all", True, False)


@pytest.mark.parametrize(("method", "status"), [("HEAD", b"200"), ("GET", b"204"), ("GET", b"304")])
def test_an_answer_that_can_have_no_body_ends_with_its_head(method, status):
    sent = PLAIN.replace(b"200", status)
    assert fed(sent.removesuffix(b"all"), method=method).reusable
    answer = fed(sent, method=method)
    assert (answer.take(), answer.complete, answer.reusable) == (b"", True, False)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK", b"HTTP/1.1 200 OK\r\nConnection: close"])
def test_a_connection_that_the_server_will_close_is_not_reused(start):
    answer = fed(PLAIN.replace(b"HTTP/1.1 200 OK", start))
    assert (answer.complete, answer.reusable) == (True, False)


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_body_comes_in_bounded_pieces(encoding, compress):
    body = b"ticket " * 100_000
    packed = compress(body)
    sent = iter([packed[:5], packed[5:]])
    pieces = list(iter(decompressing(lambda: next(sent, b""), encoding), b""))
    assert b"".join(pieces) == body
    assert max(map(len, pieces)) <= 65536
