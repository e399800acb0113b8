# What a server does around each tick and hook: the twins of its hosting/ and their helpers.

ASKED_EVERY_NS = None
HOOK_NUMBERS = None
TICKS_COUNTED_AT_ONCE = None
call_hook = None


cdef int set_cell(cells, Py_ssize_t place, int64_t value) except -1:
    cdef char code
    cdef char* cell = cell_at(cells, place, &code)
    if cell == NULL or code != b"q" or PyMemoryView_GET_BUFFER(cells).readonly:
        cells[place] = value
    else:
        (<int64_t*>cell)[0] = value
    return 0


def Stopwatch_lap(self, stage):
    (<list?>get(self, "_laps")).append((stage, get(self, "_now_ns")()))


def HookMarker_call_hook(self, hook, world, *arguments):
    name = get(get(world, "_state"), "hook")
    cdef Py_ssize_t number = HOOK_NUMBERS[name]
    cells, now_ns, add_lap = get(self, "_cells"), get(self, "_now_ns"), get(self, "_add_lap")
    cdef list spent_ns = get(self, "_spent_ns")
    began_ns = now_ns()
    add_lap(("checking", began_ns))
    set_cell(cells, 1, spent_ns[number])
    set_cell(cells, 0, number)
    try:
        return call_hook(hook, world, arguments)
    finally:
        set_cell(cells, 0, 0)
        ended_ns = now_ns()
        spent_ns[number] += ended_ns - began_ns
        add_lap((name, ended_ns))


cdef int count_tick(metrics, late_ns, cost_ns, bint is_main) except -1:
    """`Metrics.ticked`."""
    if is_main or get(metrics, "_uncounted_ticks") + 1 == TICKS_COUNTED_AT_ONCE:
        metrics.ticked(late_ns, cost_ns, is_main)
        return 0
    add_to(metrics, "_uncounted_ticks", 1)
    stats = get(metrics, "all_ticks")
    place = get(stats, "ticks") % len(get(stats, "_late_ns"))
    get(stats, "_late_ns")[place] = late_ns
    get(stats, "_cost_ns")[place] = cost_ns
    return add_to(stats, "ticks", 1)


cdef bint needs_minding(room, now_ns) except -1:
    """Whether `HostedRoom._after_tick` might have anything to do."""
    if get(get(room, "_stopwatch"), "profiling") or get(room, "_is_main"):
        return True
    if get(room, "ticks_max") is not None:
        return True
    recording = get(room, "recording")
    if recording is None:
        return False
    files = get(recording, "files")
    return (
        get(files, "is_lost")
        or get(files, "failure") is not None
        or get(recording, "_has_failed")
        or get(get(recording, "recorder"), "dropping")
        or now_ns - get(get(recording, "_disk"), "asked_ns") >= ASKED_EVERY_NS
    )


def HostedRoom_tick(self, now_ns):
    global learning
    prefetch_for(self)
    try:
        return tick_room(self, now_ns)
    finally:
        learning = None


cdef object tick_room(self, now_ns):
    machine, stopwatch, slot = get(self, "machine"), get(self, "_stopwatch"), get(self, "_slot")
    late_ns = now_ns - get(machine, "timer_ns")
    # These lines are `Stopwatch.start`, and then `Slot.enter`.
    put(stopwatch, "_start_ns", now_ns)
    del (<list?>get(stopwatch, "_laps"))[:]
    get(slot, "_label")[:] = get(self, "_label")
    set_cell(get(slot, "_cells"), 0, integer(get(get(self, "simulation"), "state"), "tick") + 2)
    cdef bint has_ticked = handle_timer(machine, now_ns)
    set_cell(get(slot, "_cells"), 0, 0)
    ticked_ns = get(self, "_now_ns")()
    put(self, "ticked_ns", ticked_ns)
    if has_ticked:
        add_to(self, "ticks", 1)
        cost_ns = ticked_ns - now_ns
        add_to(self, "spent_ns", cost_ns)
        report_cost(machine, cost_ns)
        count_tick(get(self, "_metrics"), late_ns, cost_ns, get(self, "_is_main"))
        if needs_minding(self, ticked_ns):
            self._after_tick()
    if get(get(self, "machine"), "_events"):
        return self._take_events()
    return None


def HostedRoom_send(self, until_ns=float("inf")):
    if get(get(self, "_stopwatch"), "profiling"):
        return plain.HostedRoom_send(self, until_ns)
    now_ns, outbox = get(self, "_now_ns"), get(get(self, "machine"), "unsent")
    cdef Py_ssize_t size_bytes = 0
    while outbox:  # This loop is `RoomMachine.outgoing` too.
        peer, shared, own, close = <tuple?>outbox.popleft()
        add_to(peer, "queued", -1)
        if type(shared) is not bytes:
            shared = shared()
        size_bytes += len(shared) + len(own)
        connection = get(peer, "handle")
        get(connection, "transport").send(shared, own)
        if close:
            connection.close(*close)
        if outbox and now_ns() >= until_ns:
            break
    add_to(self, "_sent_bytes", size_bytes)
    add_to(get(self, "_metrics"), "sent_bytes", size_bytes)


def Ticker_after_read(self, receiver, size_bytes):
    if receiver is None or get(self, "_may_nap") or get(get(receiver, "machine"), "unsent"):
        return plain.Ticker_after_read(self, receiver, size_bytes)
    add_to(self, "_reads", 1)
    add_to(get(self, "_metrics"), "received_bytes", size_bytes)
