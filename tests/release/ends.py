"""Drives today's two protocol machines with the actions of a transcript. See transcript.py for the format."""

from truetick.loading.rules import load_rules
from truetick.packing import pack, unpack
from truetick.protocol.client.endings import Dropped
from truetick.protocol.client.events import Dial, Finished, Reconnecting
from truetick.protocol.client.machine import ClientMachine
from truetick.protocol.messages import Close
from truetick.protocol.server import requests
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.events import Bookmarked
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.tokens import Tokens
from truetick.rules.setup import Setup
from truetick.simulation.carrying_over import carry_over_to_rules
from truetick.simulation.simulation import Simulation

from tests.release.transcript import KEY, ROOM, frame_results, game_module, make_message, world_results


class ServerEnd:
    """One room. Its results are `sends`, `closes` and `bookmarked`."""

    def start(self, now_ns, game, options):
        """The options are `seed`, `nonce`, and perhaps `settings`, `limits` and `reloads`."""
        rules = load_rules(game_module(game))
        setup = Setup.of(rules.game, seed=options["seed"], settings=options.get("settings"))
        self._limits = Limits(**options.get("limits", {}))
        self._reloads = options.get("reloads", False)
        self._results = []
        self._open(now_ns, Simulation.start(rules, setup), Tokens(KEY, ROOM, options["nonce"]))

    def _open(self, now_ns, simulation, tokens):
        self._simulation = simulation
        self._tokens = tokens
        self.room = RoomMachine(simulation, now_ns, limits=self._limits, tokens=tokens, reloads=self._reloads)

    def _next_tokens(self, nonce):
        return Tokens(KEY, ROOM, nonce, self._tokens.nonces(self._simulation.state.players))

    def restart(self, now_ns, nonce):
        """After `stop`, another process goes on from the same world."""
        past = self._simulation
        simulation = Simulation.restore(past.rules, past.setup, unpack(pack(past.save())))
        self._open(now_ns, simulation, self._next_tokens(nonce))

    def reload(self, now_ns, game, epoch, nonce):
        """Other rules go on from the same world, and keep the connections."""
        old = self.room
        simulation = carry_over_to_rules(load_rules(game_module(game)), self._simulation, {})
        old.request(requests.StopForReload())
        self._collect()
        self._open(now_ns, simulation, self._next_tokens(nonce))
        self.room.take_over(old, epoch)

    def connect(self, now_ns, connection, options):
        """The options are any of `spectator`, `admin` and `login`."""
        self.room.connect(connection, Admission(**options))

    def receive(self, now_ns, connection, data):
        self.room.receive(connection, data, now_ns)

    def lost(self, now_ns, connection):
        """The socket broke, so the seat is held."""
        self.room.lost(connection, keep_seat=True)

    def left(self, now_ns, connection):
        """The client sent a close frame, and so gave up its seat."""
        self.room.lost(connection, keep_seat=False)

    def congested(self, now_ns, connection, is_congested):
        """The socket's send buffer has gone over its limit, or back under it."""
        self.room.set_congested(connection, is_congested)

    def tick(self, now_ns):
        """The room's timer has run out."""
        self.room.handle_timer(now_ns)

    def tick_cost(self, now_ns, cost_ns):
        """What snapshots are to say that a tick costs."""
        self.room._broadcast.tick_cost_ns = cost_ns

    def pause(self, now_ns):
        self.room.request(requests.Pause())

    def resume(self, now_ns):
        self.room.request(requests.Resume())

    def step(self, now_ns, ticks):
        self.room.request(requests.Step(ticks))

    def speed(self, now_ns, speed):
        self.room.request(requests.SetSpeed(speed))

    def places(self, now_ns, places):
        self.room.request(requests.TellPlaces(places))

    def stop(self, now_ns, why, reason):
        """`why` is the name of a close code, so that the number on the wire is the engine's own."""
        self.room.request(requests.Stop(Close[why], reason))

    def _collect(self):
        for peer, shared, own, close in self.room.outgoing():
            self._results.append(["sends", peer, shared + own])
            if close:
                code, reason = close
                self._results.append(["closes", peer, int(code), reason])
        for event in self.room.events():
            if isinstance(event, Bookmarked):
                self._results.append(["bookmarked", event.tick, event.player or 0])

    def results(self):
        self._collect()
        results = self._results
        self._results = []
        return results


def _rules_named_in(welcome):
    return load_rules(game_module(welcome.game.name))


class ClientEnd:
    """One client. Its results are `sends`, `places`, `ends`, and what its frames show."""

    def start(self, now_ns, name, game):
        """Its first socket has opened. With no game, it has no rules and goes by the welcome's schema."""
        self._game = game
        self._frame = None
        self._results = []
        rules = None
        follow = None
        if game is not None:
            rules = load_rules(game_module(game))
            follow = _rules_named_in
        self._client = ClientMachine(rules, now_ns, name=name, follow=follow)
        self._open(now_ns)

    def _open(self, now_ns):
        assert [type(event) for event in self._client.events()] == [Dial]
        self._client.opened(now_ns, "the server")

    def lost(self, now_ns):
        """The socket broke."""
        self._client.lost(now_ns)
        self._client.events()

    def reconnect(self, now_ns):
        """A new socket has opened, after `lost` or an ending that is worth a redial."""
        self._client.handle_timer(self._client.timer_ns)
        self._open(now_ns)

    def receive(self, now_ns, data):
        places = self._client.places
        self._client.receive(data, now_ns)
        for event in self._client.events():
            if isinstance(event, Reconnecting):
                self._note_ending(event.cause)
            elif isinstance(event, Finished):
                self._note_ending(event.error)
                self._client.show_last_snapshot()
        if self._client.places != places:
            self._results.append(["places", " ".join(self._client.places)])

    def _note_ending(self, end):
        code = None if end.code is None else int(end.code)
        self._results.append(
            ["ends", code, str(end), {"redials": isinstance(end, Dropped), "orderly": end.orderly}]
        )

    def frame(self, now_ns, controls):
        """Report what is overdue, take the controls, which may be None, and draw."""
        if controls is not None:
            controls = make_message(self._game, "Keys", controls)
        self._client._report_seen(now_ns)
        self._client.take_controls(controls, now_ns)
        self._frame = self._client.frame(now_ns, self._client.send)
        if self._frame:
            self._results += frame_results(self._frame)

    def look(self, now_ns):
        """Spell out the world of the last frame."""
        self._results += world_results(self._frame)

    def command(self, now_ns, kind, values):
        self._client.send(make_message(self._game, kind, values))

    def bookmark(self, now_ns):
        self._client.bookmark()

    def results(self):
        results = self._results + [["sends", data] for data in self._client.outgoing()]
        self._results = []
        return results
