"""From a new connection to its welcome: who may watch, who gets a seat, and who gets their old one back."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice, takewhile

from truetick.protocol.from_client import HelloMessage
from truetick.protocol.from_server import FramesTerms, MismatchMessage, WelcomeMessage
from truetick.protocol.messages import Close
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.owners import Owners
from truetick.protocol.server.peer import Change, Peer
from truetick.protocol.server.roster import Roster
from truetick.protocol.server.tokens import Tokens
from truetick.recording.recorder import Recorder
from truetick.rules.description import later_field_types
from truetick.simulation.simulation import Simulation

_REPLACED_TEXT = "this player has connected again from elsewhere"
_ONLY_WATCH_TEXT = (
    "this server runs in lockstep for agents, so this client can only watch: use --spectate. "
    "A program plays here with client.step"
)


class Handshake:
    """Welcomes each peer or closes it with the reason.

    A spectator and a returning player are welcomed at once. A newcomer waits for the next tick, because a
    join changes the world, and so must be in a tick record. In lockstep that tick waits for the newcomer's
    own first step, so they are welcomed ahead of it, with the promise of a seat.
    """

    def __init__(
        self,
        simulation: Simulation,
        roster: Roster,
        connections: Connections,
        limits: Limits,
        tokens: Tokens,
        *,
        owners: Owners,
        recorder: Recorder | None,
        reloads: bool,
        frames_terms: FramesTerms | None,
        lockstep: bool,
        after_welcome: Callable[[Peer, bool], None],
    ) -> None:
        """`after_welcome` is given the peer, and whether its token was honoured."""
        self._simulation = simulation
        self._roster = roster
        self._connections = connections
        self._limits = limits
        self._tokens = tokens
        self._owners = owners
        self._recorder = recorder
        self._reloads = reloads
        self._frames_terms = frames_terms
        self._lockstep = lockstep
        self._after_welcome = after_welcome
        self._last_promised = 0  # A promised id has a token, so it is never given to anybody else.

    def admit_spectator(self, peer: Peer) -> None:
        game = self._simulation.rules.game
        admits_anybody = game.spectators
        if admits_anybody is None:  # Unless it says so, a game with secrets lets nobody look on.
            admits_anybody = not game._hides()
        if admits_anybody or peer.admission.admin:
            self._welcome(peer)
            if peer.admission.seen_tick is not None:  # Its sync will carry every event after `sent_tick`.
                peer.sent_tick = min(peer.admission.seen_tick, peer.sent_tick)
        else:
            reason = "this game admits spectators only with the admin token as their --password"
            self._connections.close(peer, Close.NO_SEAT, reason)

    def on_hello(self, peer: Peer, hello: HelloMessage) -> None:
        if peer.reload_epoch is not None and hello.epoch != peer.reload_epoch:
            return  # It answers an earlier reload, and the hello for this one is still to come.
        peer.reload_epoch = None
        peer.change(Change.HELLO)
        peer.name = hello.name
        account = replace(peer.admission.account, name=peer.admission.login or hello.name)
        peer.admission = replace(peer.admission, account=account)
        peer.takes_leaps = hello.leaps
        peer.sends_frames = hello.frames and not peer.admission.spectator
        schema = self._simulation.schema
        name = self._simulation.rules.identity.name
        lacking = [
            used for used in later_field_types(schema.for_clients.describe()) if used not in hello.types
        ]
        if lacking:  # It could read neither a welcome nor a mismatch, and would call ours malformed.
            reason = f"{name} needs a newer truetick than this client's, for {', '.join(lacking)} fields"
            self._connections.close(peer, Close.WRONG_GAME, reason)
        elif hello.schema not in (None, schema.fingerprint()):
            self._connections.send(peer, MismatchMessage(name, schema.for_clients.describe()).encode())
            self._connections.close(peer, Close.WRONG_GAME, f"wrong game: the server runs {name}")
        elif self._lockstep and not (hello.steps or peer.admission.spectator):
            self._connections.close(peer, Close.NO_SEAT, _ONLY_WATCH_TEXT)
        elif not peer.admission.spectator:
            self._find_seat(peer, hello)

    def _find_seat(self, peer: Peer, hello: HelloMessage) -> None:
        """A token that is not ours, or whose seat is gone or is another account's, counts as none."""
        roster = self._roster
        connections = self._connections
        player = self._tokens.player_of(hello.token) if hello.token else None
        if player is not None and self._may_use_token(peer, player):
            kick_reason = roster.why_kicked(player)
            if kick_reason is not None:
                connections.close(peer, Close.KICKED, f"kicked: {kick_reason}")
                return
            self._hang_up_on(player)
            if player in roster.away:
                self._bring_back(peer, player, hello.seen)
                return
        if self._return_to_own_seat(peer):
            return
        if peer.admission.no_new_seat:
            connections.close(peer, Close.NO_SEAT, peer.admission.no_new_seat)
        else:
            self._wait_for_seat(peer)

    def _hang_up_on(self, player: int) -> None:
        """Its player has a new connection. The old socket may look alive for minutes after it has died."""
        if player in self._roster.connected:
            self._connections.close(self._roster.connected[player], Close.REPLACED, _REPLACED_TEXT)

    def own_seat(self, admission: Admission) -> int | None:
        """The player that this connection would come back as, with no token, by its account alone."""
        if admission.many_seats:
            return None
        players = self._owners.players_of(admission.account)
        return next(filter(self._roster.can_come_back, players), None)

    def _return_to_own_seat(self, peer: Peer) -> bool:
        """For a program that was started again. It remembers nothing, so it is welcomed as a newcomer is."""
        player = self.own_seat(peer.admission)
        if player is None:
            return False
        self._hang_up_on(player)
        if not self._roster.can_come_back(player):  # This server holds no seats.
            return False
        self._roster.seats[player].refusals.clear()
        self._seat(peer, player)
        return True

    def _wait_for_seat(self, peer: Peer) -> None:
        """Of two connections that wait under one account, the later stays, as it does in a seat."""
        admission = peer.admission
        if not (admission.account.guest or admission.many_seats):
            for other in list(self._connections.joining):
                if other.admission.account.id == admission.account.id:
                    self._connections.close(other, Close.REPLACED, _REPLACED_TEXT)
        self._connections.joining[peer] = None

    def _may_use_token(self, peer: Peer, player: int) -> bool:
        seat = self._roster.seats.get(player)
        if seat and seat.account and seat.account.guest:
            return peer.admission.account.guest
        entry = self._simulation.state.players.get(player)
        if entry is None:  # There is no seat to take, but they may have to be told of a kick.
            return player not in self._roster.seats
        return self._owners.allows_token(peer.admission, player, entry.name)

    def _bring_back(self, peer: Peer, player: int, seen_tick: int) -> None:
        self._seat(peer, player, returning=True)
        # Its sync will carry every event after `sent_tick`, so go back to the snapshot that it really has.
        peer.sent_tick = min(max(seen_tick, 0), peer.sent_tick)
        for refusal in self._roster.seats[player].refusals:
            self._connections.send(peer, refusal)

    def fill_vacancies(self) -> None:
        """Seat each newcomer who can take over a vacant player."""
        state = self._simulation.state
        vacant = self._roster.vacant
        for player in state.kicked:
            vacant.pop(player, None)
        if not vacant:
            return
        for peer in list(self._connections.joining):
            candidates = self._vacancies_for(peer)
            if candidates:
                self._seat(peer, candidates[0])

    def _vacancies_for(self, peer: Peer) -> list[int]:
        """With logins, only their own. Otherwise those of the same name, or else any.

        A seat whose account may yet come for it is the last to be given to somebody else.
        """
        players = self._simulation.state.players
        names = {player: players[player].name for player in self._roster.vacant}
        if not self._owners.has_logins:
            namesakes = [player for player, name in names.items() if name == peer.name]
            return namesakes or sorted(names, key=self._owners.is_claimable)
        own = []
        for player, name in names.items():
            if self._owners.allows_vacancy(peer.admission, peer.name or f"player {player}", player, name):
                own.append(player)
        return own

    def promise_seats(self, ready: Iterable[Peer] | None) -> None:
        """In lockstep: welcome each newcomer who is `ready`, or everybody if that is None, or refuse them."""
        self.fill_vacancies()
        joining = self._connections.joining
        may_join = set(joining if ready is None else ready)
        for peer in [peer for peer in joining if peer.player is None]:
            if not self._refuse_unless_free(peer, promised=len(self._promised())) and peer in may_join:
                self._last_promised = max(self._simulation.next_player, self._last_promised + 1)
                peer.player = self._last_promised
                peer.seat = self._roster.new_seat()
                peer.inputs = peer.seat.inputs
                self._welcome(peer)

    def _promised(self) -> list[Peer]:
        """In order of their ids, in which they must join."""
        by_player = {peer.player: peer for peer in self._connections.joining if peer.player}
        return [by_player[player] for player in sorted(by_player)]

    def seat_newcomers(self, ready: Iterable[Peer] | None) -> tuple[tuple[int, str], ...]:
        """Return the joins for the coming tick's record: each new player's id and name.

        Only those who are `ready` are seated or refused, or everybody if that is None.
        """
        self.fill_vacancies()
        joins: list[tuple[int, str]] = []
        candidates = self._connections.joining if ready is None else ready
        if self._lockstep:
            candidates = takewhile(set(candidates).__contains__, self._promised())
        else:
            candidates = islice(candidates, self._limits.joins_per_tick_max)
        for peer in list(candidates):
            if self._refuse_unless_free(peer):
                continue
            player = peer.player or self._simulation.next_player + len(joins)
            joins.append((player, peer.name_as(player)))
            self._roster.add_seat(player, peer.seat)
            self._seat(peer, player)
        return tuple(joins)

    def _refuse_unless_free(self, peer: Peer, promised: int = 0) -> bool:
        """Close the peer if there is no seat for it, besides that many. Return whether it was closed."""
        refusal = self._why_no_seat(promised)
        if refusal is not None:
            self._connections.close(peer, Close.NO_SEAT, f"{refusal}; you can still --spectate")
        return refusal is not None

    def _why_no_seat(self, promised: int) -> str | None:
        roster = self._roster
        if not self._simulation.state.open:
            return "the game is closed to newcomers"
        # Any vacant seat that is left is somebody else's.
        if roster.free_seats - promised > len(roster.vacant):
            return None
        reason = f"the game is full, at {len(roster.seats) - len(roster.about_to_leave()) + promised}"
        if roster.away:
            seconds = self._limits.reconnect_seconds_max
            reason += f", with {len(roster.away)} held for up to {seconds:g} s after a dropped connection"
        if roster.vacant:
            reason += f", with {len(roster.vacant)} kept for the logins that had them in the recording"
        return reason

    def _seat(self, peer: Peer, player: int, *, returning: bool = False) -> None:
        was_promised = peer.player is not None
        self._connections.joining.pop(peer, None)
        self._roster.seat(peer, player)
        seat = self._roster.seats[player]
        seat.networks = peer.admission.networks
        account = peer.admission.account
        if account.guest and seat.account and seat.account.guest:
            account = seat.account  # Each of a guest's connections comes with a new one.
        seat.account = replace(account, name=account.name or f"player {player}")
        peer.admission = replace(peer.admission, account=seat.account)
        mark = self._owners.assign(player, account, self._roster.seats)
        if mark is not None and self._recorder:
            self._recorder.owner(player, mark)
        if self._lockstep:
            self._connections.stepping[peer] = None
        if not was_promised:
            self._welcome(peer, returning=returning)

    def _welcome(self, peer: Peer, *, returning: bool = False) -> None:
        rules = self._simulation.rules
        setup = self._simulation.setup
        declared = rules.game._settings()
        welcome = WelcomeMessage(
            game=rules.identity,
            schema=self._simulation.schema.for_clients.describe(),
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
            code=peer.admission.code,
            frames=self._frames_terms if peer.sends_frames else None,
            lockstep=self._lockstep,
        )
        self._connections.send(peer, welcome.encode())
        if not (self._lockstep and peer.player):
            self._connections.watching[peer] = None
        peer.sent_tick = self._simulation.tick
        self._after_welcome(peer, returning)
