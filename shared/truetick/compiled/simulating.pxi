# A tick on which only inputs come in: the twins of simulation/simulation.py and world/state.py.

run_hook = None

cdef enum:  # The places of a tick record's fields.
    TICK, LEAVES, JOINS, INPUTS, COMMANDS, DELAYS, LINKS, LOADS


cdef inline bint has_only_inputs(tuple record) except -1:
    return not (record[LEAVES] or record[JOINS] or record[COMMANDS] or record[LINKS] or record[LOADS])


cdef inline dict stores_of(state):
    stores = get(state, "stores")
    if not isinstance(stores, dict):
        raise TypeError("expected a dict")
    return <dict>stores


def State_begin_tick(self):
    begin_tick(self)


cdef int begin_tick(state) except -1:
    for store in stores_of(state).values():
        if <list?>get(store, "ended") or get(store, "needs_end_hook"):
            plain.State_begin_tick(state)
            return 0
    add_to(state, "tick", 1)
    put(state, "first_new_id", get(state, "next_id"))
    if <list?>get(state, "emitted") or <list?>get(state, "subjects"):
        put(state, "emitted", [])
        put(state, "subjects", [])
    return put(get(state, "clock"), "tick", get(state, "tick"))


def State_end_hook(self):
    for store in stores_of(self).values():
        if get(store, "needs_end_hook"):
            return plain.State_end_hook(self)


def Simulation_advance(self, record):
    advance_tick(self, record)


cdef int advance_tick(simulation, record) except -1:
    state = get(simulation, "state")
    cdef tuple fields = items_of(record)
    if not has_only_inputs(fields) or get(state, "kicked") or fields[TICK] != integer(state, "tick") + 1:
        plain.Simulation_advance(simulation, record)
        return 0
    begin_tick(state)
    if get(simulation, "refusals") or get(simulation, "departed"):
        put(simulation, "refusals", [])
        put(simulation, "departed", {})
    inputs, rewind = get(simulation, "inputs"), get(simulation, "rewind")
    if fields[INPUTS]:
        change_inputs(inputs, fields[INPUTS])
    for player, steps in fields[DELAYS]:
        if player in get(state, "players"):
            get(rewind, "delays")[player] = steps

    game, world, arguments = get(simulation, "game"), get(simulation, "world"), (inputs,)
    first_control_id = get(state, "next_id")
    run_hook(game, world, "control", arguments, get(simulation, "caller"))
    put(simulation, "control_ids", (first_control_id, get(state, "next_id")))
    run_hook(game, world, "step", arguments, get(simulation, "caller"))
    if get(rewind, "kinds") or get(get(simulation, "cache"), "values"):
        simulation._end_tick()
    return 0


def Simulation_digest(self):
    return digest_of(self)


cdef bytes digest_of(simulation):
    state = get(simulation, "state")
    if get(simulation, "_hashed_players") is not get(state, "players") or get(state, "emitted"):
        return plain.Simulation_digest(simulation)
    if get(state, "kicked") or get(state, "ended") or not get(state, "open"):
        return plain.Simulation_digest(simulation)
    drawn = get(get(simulation, "_random"), "_drawn")
    first_hashes = (drawn, get(state, "next_id"), get(simulation, "_players_hash"), 0)
    return (<Hasher?>get(simulation, "_hasher")).digest(first_hashes, get(simulation, "stores"))
