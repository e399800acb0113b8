"""The players of a room in lockstep: whose step the next tick waits for, and what each is shown of it."""

from collections.abc import Callable
from dataclasses import dataclass

from truetick.codec.exact import ExactEncoder
from truetick.errors import Malformed, ProtocolError
from truetick.packing import packer
from truetick.protocol.from_client import StepMessage
from truetick.protocol.from_server import OutcomeMessage
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.events import Arrived, Dropped, PassedOver, RoomEvent, Stalled, Withdrew
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Change, Peer, PeerState
from truetick.protocol.server.roster import NEXT_TICK, Roster
from truetick.simulation.outlook import Outlook
from truetick.simulation.sight import Seen
from truetick.simulation.simulation import Simulation
from truetick.world.rewind import DELAY_STEPS_PER_TICK

STALL_SECONDS = 2  # That a tick has waited, before the log names those who hold it up.
_NAMED_EVERY_NS = 60 * 10**9  # So that an agent which is always slow does not fill the log.


@dataclass(eq=False, slots=True)
class Agent:
    """One player, from their welcome for as long as their seat lasts."""

    player: int
    name: str
    outlook: Outlook
    encoder: ExactEncoder
    peer: Peer | None = None  # None while they are away.
    has_played: bool = False  # Whether they were in the room on some tick.
    has_stepped: bool = False  # For the coming tick.
    stepped_tick: int = 0  # The last that ran with a step of theirs.
    is_passed_over: bool = False  # No tick waits for them, until they step again.
    awaited_since_ns: int | None = None  # From the first step for the coming tick, or from their welcome.
    away_since_ns: int = 0
    named_ns: int | None = None  # When the log last said that they hold a tick up.


class Agents:
    """Takes steps, says when a tick may run, and answers each step with its outcome."""

    def __init__(
        self,
        simulation: Simulation,
        roster: Roster,
        connections: Connections,
        seen_by: Callable[[int], Seen],
        limits: Limits,
        events: list[RoomEvent],
        count_min: int,
        now_ns: int,
    ) -> None:
        """No tick runs until `count_min` are in. Those who came with the world had begun, and so go on."""
        self._simulation = simulation
        self._roster = roster
        self._connections = connections
        self._seen_by = seen_by
        self._limits = limits
        self._events = events
        self._count_min = count_min
        self._messages_per_step = 1 + limits.commands_queued_max  # The step, and all that can go with it.
        self._pack = packer()
        self._agents: dict[int, Agent] = {}
        self._owed: list[Agent] = []  # Those whose outcome is still to be sent.
        for player in roster.away:
            agent = self._add(player)
            agent.has_played = True
            agent.away_since_ns = now_ns

    def __len__(self) -> int:
        return len(self._agents)

    def _add(self, player: int) -> Agent:
        simulation = self._simulation
        entry = simulation.state.players.get(player)
        name = entry.name if entry else ""
        agent = Agent(
            player, name, Outlook(simulation, player, self._seen_by), ExactEncoder(simulation.schema)
        )
        self._agents[player] = agent
        return agent

    # Coming and going

    def on_welcome(self, peer: Peer, *, returning: bool) -> None:
        assert peer.player is not None
        peer.change(Change.STEPS)
        before = self._agents.get(peer.player)
        if before:
            self._forget_step(before)
        # A program that was started again has its old seat, but remembers no step.
        agent = before if before and returning else self._add(peer.player)
        agent.name = agent.name or peer.name_as(peer.player)
        agent.peer = peer
        agent.encoder = ExactEncoder(self._simulation.schema)
        agent.has_played = before is not None and before.has_played
        missing = 0 if self._have_begun() else max(0, self._count_min - len(self._agents))
        self._events.append(Arrived(agent.player, agent.name, missing))

    def mind_departures(self, now_ns: int) -> None:
        """Notice closed connections, and forget each agent whose seat is not held for it."""
        roster = self._roster
        for agent in list(self._agents.values()):
            if agent.peer and agent.peer.state is not PeerState.CLOSED:
                continue
            if agent.peer:
                agent.peer = None
                agent.away_since_ns = now_ns
                self._forget_step(agent)
                if agent.player in roster.away:
                    self._events.append(Dropped(agent.player, agent.name))
                elif not agent.has_played:  # Otherwise a tick tells of it.
                    self._events.append(Withdrew(agent.player, agent.name))
            away_seconds = (now_ns - agent.away_since_ns) / 1e9
            if agent.player in roster.away and away_seconds > self._limits.reconnect_seconds_max:
                roster.take_out(agent.player)
            if not (agent.player in roster.away and roster.can_come_back(agent.player)):
                del self._agents[agent.player]

    def _forget_step(self, agent: Agent) -> None:
        """A step goes with its connection. The client sends it again when it is back."""
        agent.has_stepped = False
        if agent in self._owed:
            self._owed.remove(agent)

    # Steps

    def on_step(self, peer: Peer, message: StepMessage) -> bool:
        """Return whether the room may have something to do now: an outcome to repeat, or a tick to run."""
        assert peer.player is not None
        assert peer.inputs is not None
        agent = self._agents[peer.player]
        if agent.has_stepped or agent in self._owed:
            raise ProtocolError("a step must wait for the outcome of the one before")
        try:
            self._simulation.schema.input._check_codes(message.codes)
        except Malformed as error:
            raise ProtocolError(str(error)) from None
        agent.is_passed_over = False
        if message.seen < agent.stepped_tick:  # This step has run, and its outcome was lost in a drop.
            self._owed.append(agent)
            return True
        agent.outlook.confirm()
        agent.has_stepped = True
        tick = self._simulation.tick + 1
        peer.inputs.add(tick, message.codes, tick * DELAY_STEPS_PER_TICK)  # An agent's view does not lag.
        self._roster.due[tick].add(agent.player)
        return not self._awaited()

    def _awaited(self) -> list[Agent]:
        return [agent for agent in self._agents.values() if not (agent.has_stepped or agent.is_passed_over)]

    def _have_begun(self) -> bool:
        return any(agent.has_played for agent in self._agents.values())

    def are_ready(self, now_ns: int) -> bool:
        """Whether some have stepped, and there is nobody left to wait for."""
        agents = self._agents.values()
        are_enough = len(agents) >= self._count_min or self._have_begun()
        if not (are_enough and any(agent.has_stepped for agent in agents)):
            self.stop_waiting()
            return False
        for agent in self._awaited():
            self._mind_the_wait(agent, now_ns)
        return not self._awaited()

    def _mind_the_wait(self, agent: Agent, now_ns: int) -> None:
        if agent.awaited_since_ns is None:
            agent.awaited_since_ns = now_ns
        seconds = (now_ns - agent.awaited_since_ns) / 1e9
        tick = self._simulation.tick + 1
        was_just_named = agent.named_ns is not None and now_ns - agent.named_ns < _NAMED_EVERY_NS
        if seconds >= self._limits.step_seconds_max:
            agent.is_passed_over = True
            self._events.append(PassedOver(agent.player, agent.name, tick))
        elif seconds >= STALL_SECONDS and agent.peer and not was_just_named:
            agent.named_ns = now_ns
            self._events.append(Stalled(agent.player, agent.name, tick))

    def stop_waiting(self) -> None:
        """The time that has gone by is not held against anybody."""
        for agent in self._agents.values():
            agent.awaited_since_ns = None

    # Outcomes

    def after_tick(self) -> None:
        state = self._simulation.state
        self.stop_waiting()
        for agent in self._agents.values():
            if agent.player not in state.players:  # The store could not seat it yet, so its step waits too.
                self._roster.due[NEXT_TICK].add(agent.player)
                continue
            agent.has_played = True
            agent.outlook.listen()
            if agent.has_stepped and agent.peer:
                agent.has_stepped = False
                agent.stepped_tick = state.tick
                agent.peer.earned_messages += self._messages_per_step
                self._owed.append(agent)

    def answer(self) -> None:
        """Send the outcomes that are owed. One waits while its agent has yet to read the last."""
        owed = self._owed
        self._owed = []
        for agent in owed:
            assert agent.peer is not None
            if agent.peer.congested:
                self._owed.append(agent)
                continue
            outcome = OutcomeMessage(agent.encoder.encode(agent.outlook.look()))
            self._connections.send(agent.peer, outcome.encode(self._pack))
            agent.peer.sent_tick = self._simulation.tick
