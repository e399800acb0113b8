"""Writes down all that it hears. An event's `what` makes it misbehave, until a file named `mended` exists."""

import asyncio
import json
import os
import sys
import threading
import time
import timeit

from post import Add, Do, Say

import truetick as tt
from truetick_server import Service

SUMMED_PER_SECOND = 10**5 / min(timeit.repeat(lambda: sum(range(10**5)), number=1))


def keep_the_interpreter_during_a_hook(seconds):
    """Compute for about that long in one native call, from the moment that the rules are in `command`."""
    while sys._current_frames()[threading.main_thread().ident].f_code.co_name != "command":
        time.sleep(0.001)
    count = int(SUMMED_PER_SECOND * seconds)
    sum(range(count))


class PostService(Service):
    def note(self, call, **details):
        with open(self.folder / "heard", "a") as file:
            file.write(json.dumps({"call": call, "pid": os.getpid(), **details}) + "\n")

    async def start(self):
        self.at_stop = ""
        self.note("start", thread=threading.current_thread().name, version="first")

    async def stop(self):
        self.note("stop", rooms=len(self.rooms))
        if self.at_stop == "block at stop":
            time.sleep(600)
        if self.at_stop == "wait at stop":
            await asyncio.to_thread(time.sleep, 600)

    async def opened(self, room):
        await asyncio.sleep(0.02)
        rooms = [one.name for one in self.rooms]
        self.note("opened", room=room.name, rooms=rooms, settings=dict(room.settings), private=room.private)

    async def event(self, room, event, key):
        name = room.account(event.player).name if event.player else ""
        self.note("event", room=room.name, what=event.what, number=event.number, key=key, name=name)
        if not (self.folder / "mended").exists():
            await self.misbehave(room, event.what)
        if event.what in ("send", "ended"):
            for command in (Add(amount=7), Add(amount=-1), Say(), "Add"):
                try:
                    await room.send(command)
                    self.note("sent", answer="ran", is_open=room in self.rooms)
                except tt.TruetickError as error:
                    self.note("sent", answer=str(error), is_open=room in self.rooms)

    async def misbehave(self, room, what):
        match what:
            case "raise":
                raise KeyError("as asked")
            case "exit":
                sys.exit(3)
            case "wait":
                await asyncio.sleep(600)
            case "block":
                time.sleep(600)
            case "slow" | "slow again":
                await asyncio.sleep(0.02)
            case "hog":
                napping = asyncio.create_task(room.send(Do(what="nap")))
                await asyncio.sleep(0)
                keep_the_interpreter_during_a_hook(3.5)
                await napping
                self.note("hogged")
            case "block at stop" | "wait at stop":
                self.at_stop = what
