"""The client's end of a bookmark: the frames that led up to it, kept and then sent."""

from truetick.protocol.client.frame_maker import FrameMaker
from truetick.protocol.client.journal import Journal
from truetick.protocol.client.uploader import Uploader
from truetick.protocol.from_server import SnapshotMessage, WelcomeMessage


class BookmarkedFrames:
    """Keeps a journal while the server takes frames, and uploads it for each bookmark.

    The client's machine has one. It outlasts a connection, so that an upload goes on after a drop.
    """

    def __init__(self) -> None:
        self.journal: Journal | None = None
        self._uploader = Uploader()
        self._maker: FrameMaker | None = None  # That of the last snapshot.

    def stop_keeping(self) -> None:
        self.journal = None

    def on_first_snapshot(self, maker: FrameMaker, *, keeps: bool) -> None:
        """A session has had its first snapshot, and has taken over from the one before, if there was one."""
        earlier = self._maker
        self._maker = maker
        terms = maker.welcome.frames
        is_same_player = earlier is not None and earlier.welcome.player == maker.welcome.player
        if earlier and terms and is_same_player and earlier.welcome.game == maker.welcome.game:
            self._uploader.start_again()
        else:
            self._uploader = Uploader()  # What it had was not drawn by this player under these rules.

        if terms is None or not keeps:
            self.journal = None
        elif self.journal is None or not self.journal.follow(maker):
            self.journal = Journal(maker, terms.size_bytes_max)
            if not is_same_player:
                self.journal.start_at_first_snapshot()

    def on_snapshot(self, message: SnapshotMessage, data: bytes, ping: float | None, now: float) -> None:
        if self.journal:
            self.journal.add_snapshot(data, ping)
        assert self._maker is not None
        self._uploader.note_inputs(self._maker.inputs_sent, message.trailer.applied_input)
        if self._uploader.waiting and message.trailer.early_us < 0:
            self._uploader.note_late_input(now)

    def upload(self, tick: int, welcome: WelcomeMessage) -> None:
        """Queue the frames up to now, for a bookmark on that tick."""
        if self.journal and welcome.frames:
            data = self.journal.packed(welcome.frames.size_bytes_max)
            if data is not None:
                self._uploader.add(tick, data)

    def due(self, now: float, welcome: WelcomeMessage) -> list[bytes]:
        """Return the messages to send now, by the connection that had that welcome."""
        if not self._uploader.waiting or welcome.frames is None:
            return []
        return self._uploader.due(now, welcome.frames, welcome.message_bytes_max)

    def rest(self, welcome: WelcomeMessage) -> list[bytes]:
        """Return every message that is left, because the player is leaving."""
        return self._uploader.rest(welcome.message_bytes_max)
