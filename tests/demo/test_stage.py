from tests.harness import cli
from tests.stub import Stub


def test_a_demo_on_a_taken_port_says_so_and_touches_nothing(tmp_path):
    with Stub(lambda seen: {"status": "ok"}) as other:
        done = cli("demo", "--listen", other.url.removeprefix("http://"), cwd=tmp_path)
    assert (done.returncode, done.stdout, other.seen, list(tmp_path.iterdir())) == (2, "", [], [])
    assert "cannot be used" in done.stderr
