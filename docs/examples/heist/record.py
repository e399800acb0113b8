"""Makes report.ttr: three players on a slow network each meet a bug, and press F9."""

from pathlib import Path

from heist import Controls, Heist, Thief

from truetick.testing import Network, Rig

Path("report.ttr").unlink(missing_ok=True)
rig = Rig(Heist, seed=1, record="report.ttr")
players = []
for name in ("ann", "bob", "cy"):
    players.append(rig.join(name, network=Network(lag=0.2)))
    rig.run(0.5)
ann, bob, cy = players


def hold(seconds, controls):
    """Have some players hold their keys, and then let go."""
    for player, held in controls.items():
        player.controls = held
    rig.run(seconds)
    for player in controls:
        player.controls = None
    rig.run(0.5)


def shoot_when_ann_is_above(frame):
    me, target = (frame.world.one(Thief, owner=player.player) for player in (bob, ann))
    if abs(target.x - me.x) > 3:
        return None
    bob.controls = None
    return Controls(shoot=True)


# Ann and Bob run for the same gem.
hold(0.625, {ann: Controls(dx=1)})
hold(0.85, {ann: Controls(dy=-1), bob: Controls(dy=-1)})
ann.bookmark()

# Cy runs into the wall.
hold(2, {cy: Controls(dx=1)})
cy.bookmark()

# Ann runs past Bob, who shoots just as she is above him.
hold(0.8, {ann: Controls(dx=-1, dy=-0.5), bob: Controls(dy=1)})
hold(1.6, {ann: Controls(dx=1), bob: shoot_when_ann_is_above})
bob.bookmark()
rig.run(2)
rig.close()
