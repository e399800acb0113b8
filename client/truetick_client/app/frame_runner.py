"""One frame of play, as a call that returns. The loop, the window and the waiting belong to the caller."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import pygame

from truetick.prediction.frame import Frame
from truetick.timing.pacing import Pacer
from truetick_client.app.admin_keys import AdminKeys
from truetick_client.app.client import Client
from truetick_client.app.device_state import DeviceState
from truetick_client.app.live_view import LiveView
from truetick_client.app.overlay import Overlay, has_other_rules
from truetick_client.app.view import View, for_controls
from truetick_client.app.way_out import WayOut

log = logging.getLogger("truetick")


class FrameRunner:
    """Joins a connected client to the game's view, one frame at a time.

    A loop makes one, gets a surface of its `size`, calls `start`, and then calls `run_frame` for each frame.
    The runner never waits, opens a window or takes events from pygame's queue, so any loop can drive it.
    """

    def __init__(
        self,
        client: Client,
        *,
        view: type[View] | View | None = None,
        admin_token: str | None = None,
        measuring: bool = False,
        addresses: Sequence[str] = (),
        has_way_out: bool = False,
    ) -> None:
        """`admin_token` turns on F5 to F8, and `measuring` starts with the panel of F3 shown.

        `addresses` are shown for a host to tell friends. With `has_way_out`, holding Escape leaves the game.
        """
        self.has_left = False  # Once it is true, the loop should end.
        self._way_out = WayOut() if has_way_out else None
        if has_other_rules(client._game):
            log.warning("the server's rules file differs from the one here, so predictions may be wrong")
        self._client = client
        self._live_view = LiveView(client._game, view, on_crash=client.bookmark)
        admin_keys = None
        if admin_token is not None:
            room = client._link.target.in_room(client.room)
            admin_keys = AdminKeys(replace(room, password=admin_token))
        self._overlay = Overlay(client._link, admin_keys, measuring=measuring, addresses=addresses)
        self._last_frame: Frame | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The size of surface that the view wants. It can change between frames, as after a reload."""
        return self._live_view.view.size

    def start(self) -> None:
        """Load fonts and images. Call it once, when pygame's display, fonts and mixer are ready."""
        self._live_view.start()
        self._overlay.start()
        if self._way_out:
            self._way_out.start()

    def run_frame(
        self,
        now_ns: int,
        screen: pygame.Surface,
        devices: DeviceState,
        *,
        began_ns: int | None = None,
        pacer: Pacer | None = None,
    ) -> Frame | None:
        """Read the controls, send them, and draw the view and the overlay for the time `now_ns`.

        Return the frame that was drawn. Until the first snapshot comes, show its progress and return None.
        Raise Disconnected when the connection is over.

        Times are on the client's clock. A loop that has a pacer passes it, for the overlay to describe. A
        pacer smooths `now_ns`, so such a loop also passes `began_ns`, the time when the frame really began.
        """
        if began_ns is None:
            began_ns = now_ns
        frame = self._play_frame(now_ns, screen, devices, began_ns, pacer)
        if self._way_out:
            self._way_out.update(devices, began_ns, is_playing=frame is not None)
            self.has_left |= self._way_out.is_taken
            if frame is not None:
                self._way_out.draw(screen, began_ns, is_connected=frame.connected)
        return frame

    def _play_frame(
        self, now_ns: int, screen: pygame.Surface, devices: DeviceState, began_ns: int, pacer: Pacer | None
    ) -> Frame | None:
        # The player reacts to what is on the screen, so the controls are read against the last frame.
        controls = None
        if self._last_frame is not None:
            controls = self._live_view.controls(devices.attach(for_controls(self._last_frame)))

        frame = self._client._update(controls, now_ns)
        if frame is None:
            self._last_frame = None
            self._overlay.draw_before_first_frame(screen)
            return None
        frame = self._last_frame = replace(frame, _leave=self._leave)

        self._live_view.reload_if_needed(frame, began_ns)
        self._live_view.draw(screen, devices.attach(frame))
        self._overlay.update(frame, devices.pressed, began_ns, pacer)
        self._overlay.draw(screen, self._live_view.view, frame)
        return frame

    def _leave(self) -> None:
        self.has_left = True
