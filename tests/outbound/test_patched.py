"""What only shows in a process that gevent has patched, as a worker is."""

import time

from tests.outbound.servers import Authority, raw_server
from tests.patched import patched
from tests.stub import Stub


def test_a_thousand_greenlets_are_in_flight_at_once_and_each_gets_its_own_answer():
    script = """
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        arrived, everyone = [], gevent.event.Event()

        def echo(environ, start):
            arrived.append(1)
            if len(arrived) == 1000:
                everyone.set()
            everyone.wait()
            start("200 OK", [])
            return [environ["wsgi.input"].read()]

        server = gevent.pywsgi.WSGIServer(("127.0.0.1", 0), echo, backlog=2048, log=None)
        server.start()
        http, url = Http(), f"http://127.0.0.1:{server.server_port}"

        def call(n):
            request = Request("POST", url, body=b"%d" % n)
            answers = [http.send(request, timeout_s=90, write=write) for write in (True, False)]
            return all(answer.body == request.body for answer in answers)

        print(sum(job.get() for job in [gevent.spawn(call, n) for n in range(1000)]), len(arrived))
    """
    assert patched(script) == "1000 2000"


def test_the_deadline_covers_headers_that_trickle():
    def trickle(peer):
        peer.sendall(b"HTTP/1.1 200 OK\r\nX: ")
        while True:
            time.sleep(0.02)
            peer.sendall(b".")

    script = """
        try:
            Http().send(Request("GET", sys.argv[1]), timeout_s=1)
        except Lost as error:
            print(error)
    """
    with raw_server(trickle) as address:
        assert patched(script, f"http://{address}").endswith("it timed out.")


def test_the_answer_to_a_killed_greenlet_reaches_nobody_else():
    script = """
        asked, release = gevent.event.Event(), gevent.event.Event()

        def app(environ, start):
            asked.set()
            release.wait()
            start("200 OK", [])
            return [environ["PATH_INFO"].encode()]

        server = gevent.pywsgi.WSGIServer(("127.0.0.1", 0), app, log=None)
        server.start()
        http, url = Http(), f"http://127.0.0.1:{server.server_port}"
        get = lambda path: http.send(Request("GET", url + path), timeout_s=60)
        first = gevent.spawn(get, "/first")
        asked.wait()
        first.kill()
        release.set()
        print(get("/second").body.decode())
    """
    assert patched(script) == "/second"


def test_https_works(tmp_path):
    authority = Authority(tmp_path)
    script = """
        http = Http(Tls(ca_file=sys.argv[2]))
        print([http.send(Request("GET", sys.argv[1]), timeout_s=60).status for _ in range(2)])
    """
    with Stub(tls=authority.server()) as stub:
        assert patched(script, stub.url, authority.trusting.ca_file) == "[200, 200]"
    assert stub.seen[0].port == stub.seen[1].port
