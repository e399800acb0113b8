"""Any game as a PettingZoo or Gymnasium environment. It needs the extra `rl`."""

from truetick.errors import TruetickError

try:
    from truetick.rl.actions import controls_for
    from truetick.rl.parallel import parallel_env
    from truetick.rl.single import gym_env
except ModuleNotFoundError as error:
    if error.name not in ("gymnasium", "pettingzoo"):
        raise
    raise TruetickError("truetick.rl needs PettingZoo and Gymnasium. Run: pip install pettingzoo") from error

__all__ = ["controls_for", "gym_env", "parallel_env"]
