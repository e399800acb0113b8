from truetick_server.process import new_event_loop


def pytest_asyncio_loop_factories(config, item):
    """The store's own tests run on the plain event loop, so these take the server's."""
    return {"uvloop": new_event_loop}
