"""Notes each result that it hears in the file that BAZAAR_HEARD names, and has the winner pay a levy."""

import contextlib
import json
import os

from bazaar import Levy

import truetick as tt
from truetick_server import Service


class BazaarService(Service):
    async def start(self):
        self.file = os.open(os.environ["BAZAAR_HEARD"], os.O_WRONLY | os.O_APPEND)

    async def event(self, room, event, key):
        # One write is one whole line, even if the process is killed, or another node writes too.
        line = json.dumps([key, room.account(event.winner).id, event.number])
        os.write(self.file, f"{line}\n".encode())
        if event.number % 4 == 0:
            with contextlib.suppress(tt.TruetickError):  # The room may have gone.
                await room.send(Levy(player=event.winner))
