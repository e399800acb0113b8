"""From the lobby, through breaks and waves, to the results and a rematch."""

import truetick as tt

from rules.balance import BREAK_SECONDS, FIRST_BAG, LIVES, WAVE_PAY, XP_FOR_WINNING, XP_PER_WAVE, monsters_of
from rules.kinds import Defender, Loot, Monster, Phase, Progress, Round, Shot, Tower


def advance(world: tt.World, last_wave: int) -> None:
    state = world.one(Round)
    if not world.players:
        if state.phase is not Phase.LOBBY:
            clear(world, state)
            enter(world, state, Phase.LOBBY)
    elif not state.is_running:
        if all_are_ready(world):
            clear(world, state)
            begin_break(world, state)
    elif state.phase is Phase.BREAK:
        if state.until_wave == 0 or all_are_ready(world):
            enter(world, state, Phase.WAVE)
    elif state.lives == 0:
        world.despawn(world[Monster].id)
        enter(world, state, Phase.LOST)
    elif not state.waiting and not world[Monster]:
        finish_wave(world, state, last_wave)


def all_are_ready(world: tt.World) -> bool:
    """Nobody waits for a player whose connection has dropped."""
    present = [defender for defender in world[Defender] if world.players[defender.owner].connected]
    return bool(present) and all(defender.ready for defender in present)


def enter(world: tt.World, state: Round, phase: Phase) -> None:
    state.phase = phase
    world[Defender].ready = False


def clear(world: tt.World, state: Round) -> None:
    """Take away all that the last round left, apart from the players' saved progress."""
    for kind in (Tower, Monster, Shot, Loot):
        world.despawn(world[kind].id)
    state.wave = 0
    state.lives = LIVES
    for defender in world[Defender]:
        defender.bag = FIRST_BAG
        defender.kills = 0
        defender.built = 0
        defender.gathered = 0
        defender.xp_earned = 0


def begin_break(world: tt.World, state: Round) -> None:
    state.wave += 1
    state.waiting = world.random.shuffle(monsters_of(state.wave))
    state.until_wave = BREAK_SECONDS
    enter(world, state, Phase.BREAK)


def finish_wave(world: tt.World, state: Round, last_wave: int) -> None:
    award_xp(world, XP_PER_WAVE)
    if state.wave < last_wave:
        for defender in world[Defender]:
            for item, count in WAVE_PAY.items():
                defender.bag[item] += count
        begin_break(world, state)
    else:
        award_xp(world, XP_FOR_WINNING)
        for progress in world[Progress]:
            progress.wins += 1
        enter(world, state, Phase.WON)


def award_xp(world: tt.World, xp: int) -> None:
    for defender in world[Defender]:
        defender.xp_earned += xp
        world.one(Progress, owner=defender.owner).xp += xp
