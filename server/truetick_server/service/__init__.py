"""The author's code beside the rules, which hears server events and sends server commands.

api.py          `Service` and `Room`, which the author sees.
finding.py      Whether a game has a service, and importing it.
folder.py       Where it keeps its files.
calls.py        One call of one of its methods, held to a limit of time.
delivery.py     From the outbox to its `event` method.
session.py      One instance of it, from `start` to `stop`.
thread.py       Its thread and event loop.
host.py         All that crosses between that thread and the ticks'.
leaving.py      Exiting without a thread that it has left behind.
"""
