from tests.patched import patched


def test_a_greenlet_that_cancels_a_task_wakes_the_sleeping_loop():
    """As asyncio's own chained futures do on Python 3.14, with no call to `call_soon_threadsafe`."""
    script = """
        import asyncio
        from baize.connectors.mcp import bridge

        tasks = []

        async def work():
            tasks.append(asyncio.current_task())
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                return await bridge.blocking(lambda: "woken")

        running = bridge.start(work())
        gevent.sleep(0.1)
        tasks[0].cancel()
        print(running.result(10))
    """
    assert patched(script) == "woken"
