"""A game that hangs in whichever way a player's command names."""

import ctypes
import os
import re
import signal
import threading
import time

import truetick as tt


class Do(tt.Command):
    what = tt.Text(20)


class Clock(tt.Entity):
    ticks = tt.Int()
    plan = tt.Text(20)


def spin():
    while True: pass  # noqa: E701  # fmt: skip


def swallow():
    while True:
        try:
            try:
                spin()
            except BaseException:
                continue
        except BaseException:
            continue


def swallow_and_return():
    try:
        spin()
    except BaseException:
        return


def freeze():
    """Stop the whole process, as Ctrl+Z would, in the middle of a hook."""
    time.sleep(0.25)
    print("freezing", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
    time.sleep(0.25)


def lock_twice(library):
    """A deadlock in C, which no signal ends."""
    mutex = ctypes.create_string_buffer(128)
    library.pthread_mutex_lock(mutex)
    library.pthread_mutex_lock(mutex)


WAYS = {
    "": lambda: None,
    "spin": spin,
    "swallow": swallow,
    "swallow and return": swallow_and_return,
    "sleep": lambda: time.sleep(1000),
    "wait": lambda: threading.Event().wait(),
    "regex": lambda: re.match(r"(a+)+$", "a" * 80 + "b"),
    "freeze": freeze,
    "pdb": lambda: breakpoint(),
    "native": lambda: sum(range(10**15)),
    "native, waiting": lambda: lock_twice(ctypes.PyDLL(None)),
    "native, unlocked": lambda: lock_twice(ctypes.CDLL(None)),
}


class Hanging(tt.Game):
    entities = (Clock,)
    commands = (Do,)
    start_seconds = tt.Setting(0)

    def start(self, world):
        world.spawn(Clock)
        if self.start_seconds:
            ctypes.PyDLL(None).sleep(self.start_seconds)  # It keeps the interpreter's lock.

    def command(self, world, player, command):
        world.one(Clock).plan = command.what

    def step(self, world, inputs):
        clock = world.one(Clock)
        clock.ticks += 1
        if world.tick == 3 and "HANG_ON_TICK_3" in os.environ:
            WAYS[os.environ["HANG_ON_TICK_3"]]()
        if clock.plan != "visible":
            WAYS[clock.plan]()
            clock.plan = ""

    def visible(self, world, player):
        if world.one(Clock).plan == "visible":
            spin()
        return {}
