"""Holds the outbox to its limits, and tells the operator when it reaches them."""

import asyncio
import logging
from collections.abc import Callable

from truetick import text
from truetick.protocol.server.limits import Limits
from truetick_server.observing.metrics import Metrics
from truetick_server.saves.store import Store

log = logging.getLogger("truetick")

_LOOK_SECONDS = 1.0


async def bound_outbox(
    store: Store, limits: Limits, metrics: Metrics, has_service: Callable[[], bool]
) -> None:
    """Runs until it is cancelled, on the ticks' thread, so that a service which is blocked cannot stop it.

    A service that falls behind first stops new rooms from opening, which loses nothing. Events are dropped
    only if the rooms that are open fill the outbox even so.
    """
    was_behind = False
    has_warned = False
    while True:
        is_behind = store.letters_unheard >= limits.unheard_events_max
        if is_behind and not was_behind:
            message = "the service has yet to hear %s. No new room opens until fewer than %d wait"
            log.error(message, text.count(store.letters_unheard, "event"), limits.unheard_events_max)
        elif was_behind and not is_behind:
            log.info("the service is catching up, so new rooms open again")
        was_behind = is_behind

        report = store.report()
        if max(report.letters_waiting, report.letters_set_aside) > limits.outbox_events_max:
            dropped = await store.trim_letters(limits.outbox_events_max)
            metrics.service_events.labels("dropped").inc(dropped)
            if dropped and has_service():
                message = "the outbox is past outbox_events_max, so the service will never hear its oldest %s"
                log.error(message, text.count(dropped, "event"))
            elif dropped and not has_warned:
                has_warned = True
                log.warning("the outbox is full and there is no service, so its oldest events are dropped")
        await asyncio.sleep(_LOOK_SECONDS)
