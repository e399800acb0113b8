# The steady tick of a live room, from its timer to its outbox: the twins of protocol/server/.

GameCrash = None
COST_SMOOTHING_TICKS = None
LATE_NS_MIN = None


cdef bint has_silence_to_act_on(roster, int64_t tick) except -1:
    """Whether `Roster.take_leaves` might find somebody who has been silent or away for too long."""
    cdef int64_t every = integer(roster, "_silence_check_ticks"), limit = integer(roster, "_silence_ticks")
    if tick % every:
        return False
    if get(roster, "_expected") or get(roster, "away"):
        return True
    for seat in (<dict?>get(roster, "seats")).values():
        if 0 <= tick - integer(get(seat, "inputs"), "heard_tick") - limit < every:
            return True
    return False


def Ticks_run(self, now_ns, late_ns):
    run_room(self, now_ns, late_ns)


def Ticks_advance(self, now_ns):
    if is_steady(self):
        advance_room(self)
    else:
        plain.Ticks_advance(self, now_ns)


cdef bint is_steady(ticks) except -1:
    """Whether the next tick has nothing in its record but inputs."""
    state, roster = get(get(ticks, "_simulation"), "state"), get(ticks, "_roster")
    return not (
        get(ticks, "_saving") is not None
        or get(get(ticks, "_connections"), "joining")
        or get(get(ticks, "_server_commands"), "waiting")
        or get(state, "kicked")
        or get(roster, "_leaving")
        or get(roster, "_links")
        or NEXT_TICK in get(roster, "due")  # As it is while any command waits.
        or has_silence_to_act_on(roster, integer(state, "tick") + 1)
    )


cdef int advance_room(ticks) except -1:
    cdef int64_t tick = integer(get(get(ticks, "_simulation"), "state"), "tick") + 1
    record = seal(get(ticks, "_roster"), tick, (), ())
    is_paused = get(get(get(ticks, "_clock"), "pace"), "paused")
    if run_tick(get(ticks, "_runner"), record, is_paused, get(ticks, "_look")):
        send_snapshot(ticks)
    return 0


cdef int run_room(ticks, now_ns, late_ns) except -1:
    if late_ns > LATE_NS_MIN or not is_steady(ticks):
        plain.Ticks_run(ticks, now_ns, late_ns)
        return 0
    advance_room(ticks)
    state = get(get(ticks, "_simulation"), "state")
    if get(state, "kicked") or get(state, "ended") or not get(state, "players"):
        ticks.mind_who_is_left(now_ns)
        return 0
    return put(ticks, "used_ns", now_ns)


cdef int send_snapshot(ticks) except -1:
    global learning
    snapshots = get(ticks, "_snapshots")
    prefetch_for(snapshots)
    try:
        snapshot = take_snapshot(get(ticks, "_runner"))
        if get(snapshots, "_reloads"):
            snapshots.send(snapshot)
            return 0
        broadcast(get(snapshots, "_broadcast"), snapshot, get(get(get(ticks, "_clock"), "schedule"), "slip"))
        return end_stage(get(snapshots, "_lap"), "encoding")
    finally:
        learning = None


def RoomMachine_handle_timer(self, now_ns):
    return handle_timer(self, now_ns)


cdef bint handle_timer(machine, now_ns) except -1:
    clock, ending = get(machine, "_clock"), get(machine, "_ending")
    late_ns = now_ns - get(machine, "timer_ns")
    if late_ns < 0 or get(ending, "reason") is not None or not get(get(clock, "pace"), "is_usual"):
        return plain.RoomMachine_handle_timer(machine, now_ns)
    try:
        run_room(get(machine, "_ticks"), now_ns, late_ns)
    except GameCrash as crash:
        ending.on_crash(crash)
        return False
    cdef int64_t tick = integer(get(get(machine, "_simulation"), "state"), "tick")
    put(machine, "timer_ns", due_ns(get(clock, "schedule"), tick + 1))
    return True


def RoomMachine_report_cost(self, cost_ns):
    report_cost(self, cost_ns)


cdef int report_cost(machine, int64_t cost_ns) except -1:
    if cost_ns > integer(get(get(machine, "_clock"), "schedule"), "tick_ns"):
        plain.RoomMachine_report_cost(machine, cost_ns)
        return 0
    sender = get(machine, "_broadcast")
    cdef int64_t change_ns = cost_ns - integer(sender, "tick_cost_ns")
    return add_to(sender, "tick_cost_ns", change_ns // <int64_t>COST_SMOOTHING_TICKS)
