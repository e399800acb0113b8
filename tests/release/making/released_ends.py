"""Drives the two protocol machines of release a1ce39a. It can be imported only under that release."""

# The released modules are not in this checkout, so ruff would take them for another project's.
# isort: skip_file

from contextlib import suppress

from truetick.netcode.authority import Authority
from truetick.netcode.limits import Limits
from truetick.netcode.replica import Disconnected, Dropped, Replica
from truetick.netcode.tickets import Tickets
from truetick.simulation.rules import load_rules
from truetick.simulation.setup import Setup
from truetick.wire.messages import Close

from truetick import GameCrash
from truetick.packing import pack, unpack
from truetick.replay.reload import under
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
        self._peers = {}
        self._results = []
        self._open(now_ns, Simulation.start(rules, setup), Tickets(KEY, ROOM, options["nonce"]))

    def _open(self, now_ns, simulation, tickets):
        self.room = Authority(simulation, now_ns, None, self._limits, tickets, reloads=self._reloads)

    def _next_tickets(self, nonce):
        return Tickets(KEY, ROOM, nonce, self.room.tickets.nonces(self.room.simulation.state.players))

    def restart(self, now_ns, nonce):
        """After `stop`, another process goes on from the same world."""
        past = self.room.simulation
        simulation = Simulation.restore(past.rules, past.setup, unpack(pack(past.save())))
        self._open(now_ns, simulation, self._next_tickets(nonce))

    def reload(self, now_ns, game, epoch, nonce):
        """Other rules go on from the same world, and keep the connections."""
        old = self.room
        simulation = under(load_rules(game_module(game)), old.simulation, {})
        old.give_way()
        self._collect()
        self._open(now_ns, simulation, self._next_tickets(nonce))
        for peer in self.room.succeed(old, epoch):
            self._peers[peer.handle] = peer

    def connect(self, now_ns, connection, options):
        """The options are any of `spectator`, `admin` and `login`."""
        self._peers[connection] = self.room.connect(connection, **options)

    def receive(self, now_ns, connection, data):
        self.room.receive(self._peers[connection], data, now_ns)

    def lost(self, now_ns, connection):
        """The socket broke, so the seat is held."""
        self.room.disconnect(self._peers[connection], for_good=False)

    def left(self, now_ns, connection):
        """The client sent a close frame, and so gave up its seat."""
        self.room.disconnect(self._peers[connection], for_good=True)

    def congested(self, now_ns, connection, is_congested):
        """The socket's send buffer has gone over its limit, or back under it."""
        self._peers[connection].congested = is_congested

    def tick(self, now_ns):
        """The room's timer has run out."""
        with suppress(GameCrash):
            self.room.run_tick(now_ns)

    def tick_cost(self, now_ns, cost_ns):
        """What snapshots are to say that a tick costs."""
        self.room.broadcast.tick_cost_ns = cost_ns

    def pause(self, now_ns):
        self.room.pace.pause()

    def resume(self, now_ns):
        self.room.pace.resume()

    def step(self, now_ns, ticks):
        self.room.pace.step(ticks)

    def speed(self, now_ns, speed):
        self.room.pace.set_speed(speed)

    def places(self, now_ns, places):
        self.room.tell_places(places)

    def stop(self, now_ns, why, reason):
        """`why` is the name of a close code, so that the number on the wire is the engine's own."""
        self.room.stop(Close[why], reason)

    def _collect(self):
        for peer, shared, own, close in self.room.outgoing():
            self._results.append(["sends", peer.handle, shared + own])
            if close:
                code, reason = close
                self._results.append(["closes", peer.handle, int(code), reason])
        while self.room.bookmarks:
            tick, player = self.room.bookmarks.popleft()
            self._results.append(["bookmarked", tick, player])

    def results(self):
        self._collect()
        results = self._results
        self._results = []
        return results


class ClientEnd:
    """One client. Its results are `sends`, `places`, `ends`, and what its frames show."""

    def start(self, now_ns, name, game):
        """Its first socket has opened. With no game, it has no rules and goes by the welcome's schema."""
        self._game = game
        self._frame = None
        self._results = []
        if game is None:
            self._client = Replica(None, now_ns, name=name)
        else:
            self._client = Replica(load_rules(game_module(game)), now_ns, name=name)
            self._client.follow = lambda welcome: load_rules(game_module(welcome.game.name))

    def lost(self, now_ns):
        """The socket broke."""
        self._client.drop()

    def reconnect(self, now_ns):
        """A new socket has opened, after `lost` or an ending that is worth a redial."""
        self._client.dial(now_ns)

    def receive(self, now_ns, data):
        places = self._client.places
        try:
            self._client.receive(data, now_ns)
        except Disconnected as end:
            redials = isinstance(end, Dropped)
            code = None if end.code is None else int(end.code)
            self._results.append(["ends", code, str(end), {"redials": redials, "orderly": end.orderly}])
            if redials:
                self._client.drop()
            else:
                self._client.finish()
        if self._client.places not in ("", places):
            self._results.append(["places", self._client.places])

    def frame(self, now_ns, controls):
        """Report what is overdue, take the controls, which may be None, and draw."""
        if controls is not None:
            controls = make_message(self._game, "Keys", controls)
        self._client.report(now_ns)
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
