"""F5 to F8, with which a player who has the admin token pauses, steps and slows the server."""

from collections.abc import Set
from concurrent.futures import Future, ThreadPoolExecutor

import pygame

from truetick.protocol.messages import SPEED_MAX, SPEED_MIN
from truetick_client.transport.address import Target
from truetick_client.transport.admin import PaceAnswer, change_pace


class AdminKeys:
    """Turns key presses into admin requests. The overlay calls it once a frame.

    Requests go on a thread, so that no frame waits for the server. Keys are ignored while one is under way.
    """

    def __init__(self, target: Target) -> None:
        self._target = target
        self._thread = ThreadPoolExecutor(1)
        self._request: Future[PaceAnswer] | None = None
        # A frame's speed is 0 while the game is paused, so this remembers the speed that it will resume at.
        self._running_speed = 1.0
        self._is_running = True

    def read(self, pressed: Set[int | str], speed: float | None) -> str | None:
        """Act on this frame's keys, given `frame.speed`. If a request has just failed, return why.

        In lockstep a frame does not show a pause, so `speed` is None, and this goes by the server's answers.
        """
        if speed is not None:
            self._is_running = speed != 0
        if speed:
            self._running_speed = speed

        request = self._request
        if request is not None:
            if not request.done():
                return None
            self._request = None
            error = request.exception()
            if error is not None:
                return str(error)
            self._running_speed = request.result().speed
            if speed is None:
                self._is_running = not request.result().paused

        if pygame.K_F5 in pressed:
            self._send("pause" if self._is_running else "resume")
        elif pygame.K_F6 in pressed:
            self._send("step", 1)
        elif pygame.K_F7 in pressed:
            self._send("speed", max(SPEED_MIN, self._running_speed / 2))
        elif pygame.K_F8 in pressed:
            self._send("speed", min(SPEED_MAX, self._running_speed * 2))
        return None

    def _send(self, action: str, value: float | None = None) -> None:
        self._request = self._thread.submit(change_pace, self._target, action, value)
