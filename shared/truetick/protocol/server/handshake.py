"""From a new connection to its welcome: who may watch, who gets a seat, and who gets their old one back."""

from collections.abc import Callable
from itertools import islice

from truetick.protocol.from_client import HelloMessage
from truetick.protocol.from_server import MismatchMessage, WelcomeMessage
from truetick.protocol.messages import Close
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Change, Peer
from truetick.protocol.server.roster import Roster
from truetick.protocol.server.tokens import Tokens
from truetick.simulation.simulation import Simulation


class Handshake:
    """Welcomes each peer or closes it with the reason.

    A spectator and a returning player are welcomed at once. A newcomer waits for the next tick, because a
    join changes the world, and so must be in a tick record.
    """

    def __init__(
        self,
        simulation: Simulation,
        roster: Roster,
        connections: Connections,
        limits: Limits,
        tokens: Tokens,
        *,
        reloads: bool,
        after_welcome: Callable[[Peer], None],
    ) -> None:
        self._simulation = simulation
        self._roster = roster
        self._connections = connections
        self._limits = limits
        self._tokens = tokens
        self._reloads = reloads
        self._after_welcome = after_welcome

    def admit_spectator(self, peer: Peer) -> None:
        game = self._simulation.rules.game
        admits_anybody = game.spectators
        if admits_anybody is None:  # Unless it says so, a game with secrets lets nobody look on.
            admits_anybody = not game._hides()
        if admits_anybody or peer.admission.admin:
            self._welcome(peer)
        else:
            reason = "this game admits spectators only with the admin token as their --password"
            self._connections.close(peer, Close.NO_SEAT, reason)

    def on_hello(self, peer: Peer, hello: HelloMessage) -> None:
        if peer.reload_epoch is not None and hello.epoch != peer.reload_epoch:
            return  # It answers an earlier reload, and the hello for this one is still to come.
        peer.reload_epoch = None
        peer.change(Change.HELLO)
        peer.name = hello.name
        schema = self._simulation.schema
        if hello.schema not in (None, schema.fingerprint()):
            name = self._simulation.rules.identity.name
            self._connections.send(peer, MismatchMessage(name, schema.describe()).encode())
            self._connections.close(peer, Close.WRONG_GAME, f"wrong game: the server runs {name}")
        elif not peer.admission.spectator:
            self._find_seat(peer, hello)

    def _find_seat(self, peer: Peer, hello: HelloMessage) -> None:
        """A token that is not ours, or whose seat is gone, makes a newcomer."""
        roster = self._roster
        connections = self._connections
        player = self._tokens.player_of(hello.token) if hello.token else None
        if player is not None:
            kick_reason = roster.why_kicked(player)
            if kick_reason is not None:
                connections.close(peer, Close.KICKED, f"kicked: {kick_reason}")
                return
            if player in roster.connected:  # A socket that is dead may look alive for minutes.
                reason = "this player has connected again from elsewhere"
                connections.close(roster.connected[player], Close.REPLACED, reason)
            if player in roster.away:
                self._bring_back(peer, player, hello.seen)
                return
        connections.joining[peer] = None

    def _bring_back(self, peer: Peer, player: int, seen_tick: int) -> None:
        self._seat(peer, player, returning=True)
        # Its sync will carry every event after `sent_tick`, so go back to the snapshot that it really has.
        peer.sent_tick = min(max(seen_tick, 0), peer.sent_tick)
        for refusal in self._roster.seats[player].refusals:
            self._connections.send(peer, refusal)

    def fill_vacancies(self) -> None:
        """A newcomer takes over the vacant player of the same name, or else the first that nobody has."""
        state = self._simulation.state
        vacant = self._roster.vacant
        for player in state.kicked:
            vacant.pop(player, None)
        for peer in list(islice(self._connections.joining, len(vacant))):
            namesakes = [player for player in vacant if state.players[player].name == peer.name]
            candidates = namesakes or list(vacant)
            self._seat(peer, candidates[0])

    def seat_newcomers(self) -> tuple[tuple[int, str], ...]:
        """Return the joins for the coming tick's record: each new player's id and name."""
        self.fill_vacancies()
        joins: list[tuple[int, str]] = []
        for peer in list(islice(self._connections.joining, self._limits.joins_per_tick_max)):
            refusal = self._why_no_seat()
            if refusal is not None:
                self._connections.close(peer, Close.NO_SEAT, f"{refusal}; you can still --spectate")
                continue
            player = self._simulation.next_player + len(joins)
            joins.append((player, peer.admission.login or peer.name or f"player {player}"))
            self._roster.add_seat(player)
            self._seat(peer, player)
        return tuple(joins)

    def _why_no_seat(self) -> str | None:
        roster = self._roster
        if not self._simulation.state.open:
            return "the game is closed to newcomers"
        if roster.free_seats:
            return None
        reason = f"the game is full, at {len(roster.seats)}"
        if roster.away:
            reason += f", with {len(roster.away)} held for a while after a dropped connection"
        return reason

    def _seat(self, peer: Peer, player: int, *, returning: bool = False) -> None:
        self._connections.joining.pop(peer, None)
        self._roster.seat(peer, player)
        self._welcome(peer, returning=returning)

    def _welcome(self, peer: Peer, *, returning: bool = False) -> None:
        rules = self._simulation.rules
        setup = self._simulation.setup
        declared = rules.game._settings()
        welcome = WelcomeMessage(
            game=rules.identity,
            schema=self._simulation.schema.describe(),
            settings={
                name: value for name, value in setup.settings.items() if declared[name].visible == "all"
            },
            tick_rate=setup.tick_rate,
            snapshot_rate=setup.snapshot_rate,
            player=peer.player,
            room=self._tokens.room,
            token=self._tokens.token(peer.player) if peer.player else b"",
            returning=returning,
            commands=peer.seat.command_number if peer.seat else 0,
            message_bytes_max=self._limits.message_bytes_max,
            process=self._tokens.nonce,
            hides=rules.game._hides(),
            reloads=self._reloads,
        )
        self._connections.send(peer, welcome.encode())
        self._connections.watching[peer] = None
        peer.sent_tick = self._simulation.tick
        self._after_welcome(peer)
