import asyncio

from tests.saves.stores import open_store  # noqa: F401


def pytest_asyncio_loop_factories(config, item):
    """The store does its work on a thread, so one kind of event loop is enough here."""
    return {"asyncio": asyncio.new_event_loop}
