"""A long download on a real socket: how far it has got, and what the window shows of it."""

import random
import subprocess

import pygame
import pytest
from websockets.frames import Frame, Opcode

from truetick_client import connect
from truetick_client.app.device_state import DeviceState
from truetick_client.app.frame_runner import FrameRunner
from truetick_client.transport.progress import FrameProgress

from tests.benchmarks.measuring import HERE
from tests.narrow_link import NarrowLink
from tests.processes import serving, wait_until

BAR_COLOR = "#6cf56b"


@pytest.mark.parametrize("piece_bytes_max", [3, 200, 100_000])
def test_progress_is_right_wherever_the_bytes_are_cut(piece_bytes_max):
    stream = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n"
    expected = [(0, 0)] * len(stream)
    for size in (0, 5, 125, 126, 0, 65_536, 300, 1):
        frame = Frame(Opcode.BINARY, b"~" * size).serialize(mask=False)
        stream += frame
        expected += [(0, 0)] * (len(frame) - size - 1)
        expected += [(arrived, size) for arrived in range(size)] + [(0, 0)]
    dice = random.Random(1)
    progress = FrameProgress()
    start = 0
    while start < len(stream):
        end = min(len(stream), start + dice.randint(1, piece_bytes_max))
        progress.add(stream[start:end])
        assert progress.part_arrived == expected[end - 1]
        start = end


@pytest.mark.parametrize("size", [0, 1, 124, 125, 126, 127, 65_535, 65_536])
def test_the_shortcut_takes_only_what_the_parser_would_give_as_one_whole_message(size):
    message = random.Random(size).randbytes(size)
    frame = Frame(Opcode.BINARY, message).serialize(mask=False)
    progress = FrameProgress()
    progress.add(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
    assert progress.whole_message(frame) == (message if size < 65_536 else None)
    others = [
        Frame(Opcode.TEXT, message),
        Frame(Opcode.BINARY, message, fin=False),
        Frame(Opcode.CONT, message),
    ]
    for data in (frame[:-1], frame * 2, frame + b"\x82", *(other.serialize(mask=False) for other in others)):
        assert progress.whole_message(data) is None
    for begun in (b"\x82", b"\x7d"):  # Bytes in the middle of a frame may look like a whole one.
        progress.add(begun)
        assert progress.whole_message(frame) is None


@pytest.fixture
def font():
    pygame.font.init()
    yield
    pygame.font.quit()


def draw(runner, client):
    screen = pygame.Surface(runner.size)
    frame = runner.run_frame(client._link.clock.now_ns(), screen, DeviceState())
    return frame, screen


@pytest.mark.slow
def test_the_window_shows_a_growing_bar_and_the_server_waits_for_the_download(font):
    flags = ("--no-record", "--limit=idle_seconds=1.5")
    with (
        serving(HERE / "large_map.py", *flags, stderr=subprocess.DEVNULL) as server,
        NarrowLink(server.url, 250_000) as link,
        connect(link.url) as client,
    ):
        runner = FrameRunner(client)
        runner.start()
        bars = []

        def has_a_frame():
            frame, screen = draw(runner, client)
            if frame is None:
                bars.append(pygame.mask.from_threshold(screen, BAR_COLOR, (2, 2, 2)).count())
            return frame

        first = wait_until(has_a_frame)
        wait_until(lambda: has_a_frame().time > first.time + 4)
        assert bars == sorted(bars)
        assert len(set(bars)) > 5
        # The first dial only learns the server's id, from which the profile's key is made.
        assert (link.dials, client._link.machine.syncs) == (2, 1)


@pytest.mark.slow
def test_the_overlay_tells_of_a_link_that_is_too_narrow(font):
    with (
        serving("swarm", "--no-record", stderr=subprocess.DEVNULL) as server,
        NarrowLink(server.url, 15_000) as link,
        connect(link.url) as client,
    ):
        runner = FrameRunner(client)
        runner.start()

        def tells():
            frame, _ = draw(runner, client)
            return frame and "slow link" in dict(runner._overlay._messages(frame))

        wait_until(tells)
