"""`truetick check`: plays a game, and runs those ticks again in each way that could change them.

A recording holds what the players did, and replays only if the rules then do exactly what they did before.
The check first makes a recording. Each trial then runs it again with one thing changed, and compares the
world's digest on each tick. Where they differ, it looks for the line to blame.

    Trial       File             What is changed
    play        playing.py       Nothing. Random players, the bot or recorded people make the recording.
    disturb     disturbing.py    Clocks, sets, random numbers and math functions give other answers.
    restore     restoring.py     State outside the world is lost, as it is when a keyframe is loaded.
    predict     predicting.py    `control` sees only what a client is sent.
    process     repeating.py     The process is another one, with another hash seed.
    cpu         repeating.py     The CPU's vector and FMA instructions go unused.

`check.py` starts a process for each trial, which runs `worker.py`. In every one, `writes.py` keeps the hooks
from writing to the outside. `reach.py` finds the lines that never ran, and `report.py` puts it all together.
"""
