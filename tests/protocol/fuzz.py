"""Fuzzes both ends' decoding of messages: python -m tests.protocol.fuzz -max_total_time=300 (needs atheris).

The input's first byte picks a real message, and the rest overwrites part of it or stands in its place.
"""

import sys
from contextlib import suppress
from functools import cache


@cache
def conversation():
    """What a client and a server really said to each other."""
    from truetick.testing import Rig

    from tests.games import Churn, Keys, Say

    rig, up, down = Rig(Churn, tick_rate=10, snapshot_rate=5), [], []
    client = rig.join(fps=5)
    for pipe, said in ((client._up, up), (client._down, down)):
        said += [data for _, data in pipe._queue]
        pipe.put = lambda data, now_ns, put=pipe.put, said=said: (said.append(data), put(data, now_ns))
    client.controls = Keys(move=1, fire=True)
    rig.run(0.7)
    client.send(Say(text="no"))
    client.bookmark()
    rig._authority.pace.set_speed(2)
    rig.run(0.4)
    rig.close()
    return rig._rules, up, down


def edited(messages, edit):
    place, message = edit[0] // 2 % len(messages), edit[1:]
    if edit[0] % 2 and len(edit) > 3:
        at = int.from_bytes(edit[1:3]) % len(messages[place])
        message = messages[place][:at] + edit[3:] + messages[place][at + len(edit) - 3 :]
    return [*messages[:place], message, *messages[place + 1 : place + 3]]


def try_both_ends(edit):
    """The server must never raise, and a client only with a named error. Returns whether each took it."""
    from truetick.errors import TruetickError
    from truetick.protocol.client.machine import Replica
    from truetick.protocol.server.machine import Authority

    from tests.games import simulate

    rules, up, down = conversation()
    authority = Authority(simulate(rules.game, tick_rate=10, snapshot_rate=5), 0)
    peer, replica, taken = authority.connect(), Replica(None, 0), False
    for message in edited(up, edit or b"\0"):
        authority.receive(peer, message, authority.due_ns)
        for _ in range(2):
            authority.run_tick(authority.due_ns)
    with suppress(TruetickError):
        for now_ns, message in enumerate(edited(down, edit or b"\0")):
            replica.receive(message, now_ns * 10**8)
            replica.take_controls(None, now_ns * 10**8)
            if frame := replica.frame(now_ns * 10**8, replica.send):
                assert all(len(frame.world[kind]) == len(frame.world[kind].id) for kind in frame.world.kinds)
        taken = True
    return not peer.closed, taken


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["truetick"]):
        try_both_ends(b"")
    atheris.Setup(sys.argv, try_both_ends)
    atheris.Fuzz()
