"""The window: it reads the keys, and has each part in the folder `drawing` draw itself."""

import pygame

from truetick_client import Frame, View

from drawing import bar, menus, paint
from drawing.board import Board
from drawing.chat import Chat
from drawing.effects import Effects
from drawing.pointer import Pointer
from rules.kinds import Defender, Phase, Round
from rules.messages import Controls, Ready


class TowersView(View):
    size = (paint.BAR.right, paint.BAR.bottom)

    def start(self) -> None:
        pygame.key.stop_text_input()  # Otherwise an input method, as for Korean, takes the letter keys.
        paint.forget()
        self.board = Board()
        self.effects = Effects()
        self.pointer = Pointer()
        self.chat = Chat()

    def controls(self, frame: Frame) -> Controls | None:
        if frame.player is None:
            return None  # A spectator only watches.
        frame = self.chat.read(frame)  # While the player is typing, the frame now has no keyboard.

        state = frame.world.one(Round)
        button = bar.READY_BUTTON if state.is_running else menus.READY_BUTTON
        is_clicked = frame.pressed("mouse_left") and button.collidepoint(frame.mouse)
        if (is_clicked or frame.pressed("key_r")) and state.phase is not Phase.WAVE:
            frame.send(Ready(ready=not frame.world.one(Defender, owner=frame.player).ready))
        if not state.is_running:
            return None
        self.pointer.read(frame)

        def held(*keys: str) -> bool:
            return any(frame.held(key) for key in keys)

        return Controls(
            dx=held("key_d", "key_right") - held("key_a", "key_left"),
            dy=held("key_s", "key_down") - held("key_w", "key_up"),
            blast=frame.pressed("key_space"),
        )

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        state = frame.world.one(Round)
        self.board.draw(screen, frame, self.pointer.planned_tiles(frame))
        self.effects.draw(screen, frame)
        if state.is_running:
            self.pointer.draw(screen, frame)
            bar.draw(screen, frame, self.pointer.design)
        else:
            menus.draw(screen, frame)
        self.chat.draw(screen, frame)
        if not frame.connected:
            paint.write(screen, "Reconnecting...", 48, center=paint.FIELD.center)
