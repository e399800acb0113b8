"""Counts the inputs that reach a server after their tick has run.

As a program it is the `truetick` command, which also answers each line on stdin with the counts so far.
"""

import inspect
import json
import sys
import threading
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

from truetick.cli import main
from truetick.protocol.server.inbox import Inbox
from truetick.protocol.server.machine import RoomMachine


@contextmanager
def counting_inputs():
    """Counts for the rooms opened inside it. A "change" is an input that differs from the one before."""
    counts, last_codes, on_input = Counter(), {}, Inbox.on_input

    def counted(inbox, peer, message, now_ns):
        is_late = message.tick <= inbox._state.tick
        counts["messages"] += 1
        counts["late messages"] += is_late
        if last_codes.get(peer.player) != message.codes:
            last_codes[peer.player] = message.codes
            counts["changes"] += 1
            counts["late changes"] += is_late
        on_input(inbox, peer, message, now_ns)

    plain_receive = inspect.unwrap(RoomMachine.receive)  # Its compiled twin does not call `on_input`.
    with patch.object(Inbox, "on_input", counted), patch.object(RoomMachine, "receive", plain_receive):
        yield counts


def answer(counts):
    for _ in sys.stdin:
        print(json.dumps(dict(counts)), file=sys.__stdout__, flush=True)  # --json redirects sys.stdout.


if __name__ == "__main__":
    with counting_inputs() as counts:
        threading.Thread(target=answer, args=[counts], daemon=True).start()
        main()
