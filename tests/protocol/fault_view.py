"""A view for the fault simulation, which checks what each frame tells it.

It knows nothing of the faults, and is held to the server's own account. So whatever it requires after a
stall, it requires after a reconnection too.
"""

from collections import Counter

from truetick.prediction.spawns import PROVISIONAL_ID

from tests.protocol.fault_game import (
    ROUND_TICKS,
    Bullet,
    Chime,
    Mine,
    Mob,
    Score,
    Shot,
    Trigger,
    is_in_sight,
    mobs_in_sight,
)

RELOAD_TICKS = 10  # Between two shots. The server may merge presses that come closer together.
BURST_SHOTS = 4  # In rapid fire, on one frame after another.


class CheckingView:
    """Keeps a sprite for each entity from the frames' news alone, as a game's view would."""

    def __init__(self, client, truth, *, hides, rapid_fire):
        self.move = 0.0
        self.wants_to_fire = False
        self._client = client
        self._truth = truth
        self._hides = hides
        self._burst_shots = BURST_SHOTS if rapid_fire else 1
        self._shots_left = 0
        self._serial = 0
        self._fired_tick = 0
        self._is_aiming = False  # A shot of ours shows that the server has not confirmed.
        self._first_tick = None
        self._tick = 0
        self._tick_before = 0  # Of the frame before.
        self._round = None
        self._sprites = {}  # By kind, a set of keys.
        self._spawns = Counter()
        self._despawns = Counter()
        client.controls = self._controls
        client.on_frame = self._draw

    @property
    def is_firing(self):
        return self.wants_to_fire or self._shots_left > 0

    def _controls(self, frame):
        is_loaded = not self._is_aiming and self._tick >= self._fired_tick + RELOAD_TICKS
        if self.wants_to_fire and is_loaded:
            self._shots_left = self._burst_shots
        fires = self._shots_left > 0
        if fires:
            self._shots_left -= 1
            self._serial += 1
            self._fired_tick = self._tick
        self.wants_to_fire = False
        return Trigger(move=self.move, fire=fires, serial=self._serial)

    def _draw(self, frame):
        tick = frame.world.tick
        assert not frame.events_lost, "events were lost"
        if frame.speed:  # A pause shows the last tick as it was, even if the client had run on past it.
            assert tick >= self._tick, f"the drawn tick went back from {self._tick} to {tick}"
        self._tick_before = self._tick
        self._tick = tick
        if self._first_tick is None:
            self._first_tick = tick
        self._is_aiming = False
        for kind in (Mob, Bullet, Mine):
            self._follow_entities(frame, kind)
        self._follow_round(frame)
        for event in frame.events:
            assert not isinstance(event, Chime) or event.tick <= tick, f"{event} came early, on tick {tick}"

    def _follow_entities(self, frame, kind):
        table = frame.world[kind]
        ids = table.id.tolist()
        drawn = ids if kind is Mob else list(zip(table.owner.tolist(), table.serial.tolist(), strict=True))
        assert len(drawn) == len(set(drawn)), f"a {kind.__name__} is drawn twice: {drawn}"
        self._is_aiming |= bool(ids) and ids[-1] >= PROVISIONAL_ID
        sprites = self._sprites.setdefault(kind, set(drawn))
        for entity in frame.despawned(kind):
            self._count(self._despawns, entity, "despawned")
            sprites.remove(_key(entity))
            if kind is Mob:
                assert entity.dies <= self._tick, f"{entity} was despawned early, on tick {self._tick}"
        for entity in frame.spawned(kind):
            self._count(self._spawns, entity, "spawned")
            sprites.add(_key(entity))
        if kind is not Mob:
            for shot in table:
                before = frame.previous(shot)
                assert before is None or _key(before) == _key(shot), f"{shot} is paired with {before}"
        if self._hides:
            if kind is Mob:
                self._check_causes(frame)
            sprites.difference_update(map(_key, frame.left(kind)))
            sprites.update(map(_key, frame.entered(kind)))
        assert sprites == set(drawn), f"the sprites of {kind.__name__} are {sprites}, and not {drawn}"

    def _check_causes(self, frame):
        """A mob has spawned or despawned if it was in sight at the time, and else has entered or left."""
        player = self._client.player or 0
        for how in ("spawned", "entered"):
            for mob in getattr(frame, how)(Mob):
                first_tick = self._truth.first_snapshot_from(mob.born)
                was_seen = is_in_sight(mob.id, player, first_tick)
                if how == "spawned":
                    assert was_seen, f"{mob} spawned out of sight"
                elif was_seen:
                    assert first_tick <= self._tick_before, f"{mob} spawned in sight, but has entered"
        for how in ("despawned", "left"):
            for mob in getattr(frame, how)(Mob):
                was_seen = is_in_sight(mob.id, player, self._truth.last_snapshot_before(mob.dies))
                if how == "despawned":
                    assert was_seen, f"{mob} despawned out of sight"
                elif was_seen:
                    assert mob.dies > self._tick, f"{mob} despawned in sight, but has left"

    def _count(self, counts, entity, what):
        key = (type(entity), _key(entity))
        counts[key] += 1
        assert counts[key] == 1, f"{entity} was {what} twice, the second time on tick {self._tick}"

    def _follow_round(self, frame):
        score = frame.world.one(Score)
        if self._round is not None:
            assert score.round >= self._round, "a change was undone"
            is_news = score.round != self._round
            assert frame.changed(score, "round") == is_news, f"`changed` is wrong on tick {self._tick}"
        self._round = score.round

    def check_at_the_end(self, world):
        """The server stands still, and the client has had time to draw its last tick."""
        assert self._tick == world.tick
        assert self._round == world.tick // ROUND_TICKS
        mobs = world[Mob].id
        if self._hides:
            mobs = mobs[mobs_in_sight(world, self._client.player or 0)]
        assert self._sprites[Mob] == set(mobs.tolist()), "a Mob is wrong at the end"
        for kind in (Bullet, Mine):
            assert self._sprites[kind] == set(map(_key, world[kind])), (
                f"a {kind.__name__} is wrong at the end"
            )
        self._check_events()

    def _check_events(self):
        player = self._client.player
        seen = Counter(map(repr, self._client.events))
        for tick, event, listener in self._truth.events:
            count = seen.pop(repr(event), 0)
            if listener not in (None, player):
                assert count == 0, f"{event} is for another player"
            elif tick > self._first_tick:
                assert count == 1, f"{event} of tick {tick} came {count} times"
            else:
                assert count <= 1, f"{event} of tick {tick} came {count} times"
        # A press that a drop has lost was predicted all the same.
        for serial in range(1, self._serial + 1):
            event = Shot(player=player or 0, serial=serial)
            assert seen.pop(repr(event), 0) <= 1, f"{event} never happened, and came more than once"
        assert not seen, f"these never happened: {seen}"
        ticks = [event.tick for event in self._client.events if isinstance(event, Chime)]
        assert ticks == sorted(ticks), "events came out of order"


def _key(entity):
    """What a sprite goes by. A predicted spawn changes its id, so a shot goes by its serial."""
    return entity.id if isinstance(entity, Mob) else (entity.owner, entity.serial)
