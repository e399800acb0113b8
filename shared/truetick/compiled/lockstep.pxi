# A step's way in, its tick and its outcome: the twins of protocol/server/agents.py and lockstep.py.

CLOSED = None
Look = None
OUTCOME = None
STEP = None
STEPPING = None


cdef bint receive_step(machine, peer, bytes data, now_ns) except -1:
    """`Agents.on_step`. Return False, with nothing changed, for all but a new step with nothing wrong with it."""
    cdef Cursor cursor
    cursor.at = <uint8_t*>PyBytes_AS_STRING(data)
    cursor.end = cursor.at + len(data)
    cdef int64_t number = 0, seen = 0
    if not (read_array_of(&cursor, 3) and read_integer(&cursor, &number) and read_integer(&cursor, &seen)):
        return False
    codes = read_codes(&cursor, get(get(machine, "_inbox"), "_code_ranges"))
    if codes is None or cursor.at != cursor.end or number != <int64_t>STEP:
        return False
    agents = get(get(machine, "_lockstep"), "agents")
    cdef dict by_player = get(agents, "_agents")
    agent = by_player[get(peer, "player")]
    if get(agent, "has_stepped") or get(agents, "_owed") or seen < integer(agent, "stepped_tick"):
        return False
    if len(data) > get(machine, "_message_bytes_max"):
        return False

    outlook = get(agent, "outlook")
    if get(outlook, "_events"):
        outlook.confirm()
    else:
        put(outlook, "_confirmed", get(outlook, "_last"))
    put(agent, "is_passed_over", False)
    put(agent, "has_stepped", True)
    cdef int64_t tick = integer(get(get(agents, "_simulation"), "state"), "tick") + 1
    queue_input(get(peer, "inputs"), tick, codes, tick * <int64_t>DELAY_STEPS_PER_TICK)
    (<set?>get(get(agents, "_roster"), "due")[tick]).add(get(peer, "player"))
    for other in by_player.values():
        if not (get(other, "has_stepped") or get(other, "is_passed_over")):
            return True
    put(machine, "timer_ns", now_ns)
    return True


def Lockstep_handle_timer(self, now_ns):
    """Only for a tick between two beats, for which every agent is there and has stepped."""
    agents, ticks = get(self, "agents"), get(self, "_ticks")
    cdef dict by_player = get(agents, "_agents")
    if now_ns >= get(self, "beat_ns") or get(get(get(self, "_clock"), "pace"), "paused") or not by_player:
        return plain.Lockstep_handle_timer(self, now_ns)
    for agent in by_player.values():
        if not (get(agent, "has_stepped") and get(agent, "has_played")):
            return plain.Lockstep_handle_timer(self, now_ns)
        if get(get(agent, "peer"), "state") is CLOSED:
            return plain.Lockstep_handle_timer(self, now_ns)
    if not is_steady(ticks):
        return plain.Lockstep_handle_timer(self, now_ns)

    put(get(self, "_gallery"), "is_shut", True)
    try:
        advance_room(ticks)
    finally:
        put(get(self, "_gallery"), "is_shut", False)
    state = get(get(ticks, "_simulation"), "state")
    if not answer_quiet_tick(agents, state):
        agents.after_tick()
        agents.answer()
    if get(state, "kicked") or get(state, "ended"):
        ticks.mind_who_is_left(now_ns)
    else:
        put(ticks, "used_ns", now_ns)
    return True


cdef bint answer_quiet_tick(agents, state) except -1:
    """`after_tick` and `answer`. Return False, with nothing changed, if there is a secret or any news."""
    cdef dict by_player = get(agents, "_agents")
    if get(state, "emitted"):
        return False
    for agent in by_player.values():
        outlook = get(agent, "outlook")
        if get(outlook, "_keeps_secrets") or get(outlook, "_events") or get(outlook, "_lost_tick"):
            return False
        if get(get(agent, "encoder"), "_sent_players") is not get(state, "players"):
            return False
        if get(get(agent, "peer"), "congested"):
            return False

    tick = get(state, "tick")
    cdef list tables = []
    for store in <list?>get(get(agents, "_simulation"), "stores"):
        rows = get(store, "_rows")
        tables.append(store.rows() if rows is None or get(store, "dead") else rows)
    look = named_tuple(Look, (tick, get(state, "next_id"), []))
    outbox = get(get(agents, "_connections"), "outbox")
    for agent in by_player.values():
        peer, encoder = get(agent, "peer"), get(agent, "encoder")
        put(agent, "has_stepped", False)
        put(agent, "awaited_since_ns", None)
        put(agent, "stepped_tick", tick)
        put(get(agent, "outlook"), "_last", look)
        add_to(peer, "earned_messages", integer(agents, "_messages_per_step"))
        add_to(peer, "queued", 1)
        put(peer, "sent_tick", tick)
        changed = list(map(changed_columns, get(encoder, "_fields"), tables, get(encoder, "_sent")))
        outbox.append((peer, packed_by(agents, (OUTCOME, tick, changed, None, (), False, (), ())), b"", None))
    return True
