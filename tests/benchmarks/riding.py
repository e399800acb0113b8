"""How closely riders are drawn on a lift, on the virtual clock."""

from tests.prediction.riding_games import WRAP, get_off_and_on, lift_game, two_players, worst_jump, worst_slip

SEEDS = 3


def riders():
    """Two riders and a spectator at 150 ms with jitter, and a lift that goes 120 units a second.

    Each figure is the worst on any screen, at 20, 60 and 144 frames a second.
    """
    lifts = {
        "predicted lift": ("all", "control"),
        "unpredicted lift": (None, "control"),
        "lift moved in step": (None, "step"),
    }
    figures = {}
    for name, (predicted, hook) in lifts.items():
        slips = []
        jumps = []
        for fps in (20, 60, 144):
            for seed in range(SEEDS):
                game = lift_game(predicted, hook, wrap=WRAP)
                rig, screens = two_players(game, fps, seed)
                rig.run(3)
                slips += map(worst_slip, screens)
                get_off_and_on(rig)
                jumps += [worst_jump(frames, game.entities[1]) for frames in screens]
        figures[f"{name}: thousandths of a unit off it"] = 1000 * max(slips)
        figures[f"{name}: jump on stepping, % of a frame's movement"] = 100 * max(jumps)
    return figures
