"""What the log says of the agents of a room in lockstep."""

import logging

from truetick.protocol.server import events
from truetick.protocol.server.limits import Limits


def log_agent_news(
    log: "logging.LoggerAdapter[logging.Logger]", event: events.AgentEvent, limits: Limits
) -> None:
    who = f"player {event.player} ({event.name})"
    seconds_max = limits.step_seconds_max
    match event:
        case events.Arrived(missing=0):
            log.info("%s is in", who)
        case events.Arrived(missing=missing):
            log.info("%s is in, and the room waits for %d more", who, missing)
        case events.Dropped():
            log.warning("%s has dropped out", who)
        case events.Withdrew():
            log.info("%s has gone before its first tick", who)
        case events.Stalled(tick=tick):
            log.warning("tick %d is waiting for the step of %s, for %g s at most", tick, who, seconds_max)
        case events.PassedOver(tick=tick):
            log.warning(
                "%s sent no step in %g s, so from tick %d the rest go on without it. "
                "`--limit step_seconds_max=SECONDS` waits for longer",
                who,
                seconds_max,
                tick,
            )
