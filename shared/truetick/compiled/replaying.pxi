# The steady tick of a replay and of a `tt.Run`. What comes from a file is a stranger's data.

Tick = None
unpack_all = None
COUNT_MAX = None


cdef bint are_player_pairs(pairs, type value_type) except -1:
    cdef int64_t player
    if type(pairs) is not tuple:
        return False
    for pair in <tuple>pairs:
        if type(pair) is not tuple or len(<tuple>pair) != 2 or type((<tuple>pair)[1]) is not value_type:
            return False
        if not is_int64((<tuple>pair)[0], &player) or not 1 <= player <= <int64_t>COUNT_MAX:
            return False
    return True


def parse_record(values):
    return record_of(values)


cdef object record_of(values):
    cdef int64_t tick
    if type(values) is not tuple or not 1 <= len(<tuple>values) <= DELAYS + 1:
        return plain.parse_record(values)
    cdef tuple fields = <tuple>values + ((), (), (), (), (), (), (), ())[len(<tuple>values) :]
    if not (
        is_int64(fields[TICK], &tick)
        and 0 <= tick <= <int64_t>COUNT_MAX
        and fields[LEAVES] == fields[JOINS] == fields[COMMANDS] == ()
        and are_player_pairs(fields[INPUTS], tuple)
        and are_player_pairs(fields[DELAYS], int)
    ):
        return plain.parse_record(values)
    return named_tuple(TickRecord, fields)


def parse_ticks(chunk, begun):
    cdef list items = []
    record = begun
    for entry in unpack_all(chunk.payload):
        if type(entry) is not tuple or len(<tuple>entry) < 2:
            return plain.parse_ticks(chunk, begun)
        if entry[0] == RECORD:
            record = record_of((<tuple>entry)[1:])
        elif entry[0] == DIGEST and record is not None and type(entry[1]) is bytes:
            items.append(named_tuple(Tick, (record, entry[1])))
            record = None
        else:
            return plain.parse_ticks(chunk, begun)
    return items, record


cdef bint are_in_range(codes, tuple ranges) except -1:
    cdef int64_t code
    cdef Py_ssize_t place
    if type(codes) is not tuple or len(<tuple>codes) != len(ranges):
        return False
    for place in range(len(ranges)):
        limits = <tuple?>ranges[place]
        if not is_int64((<tuple>codes)[place], &code) or not <int64_t>limits[2] <= code <= <int64_t>limits[3]:
            return False
    return True


def RecordingLoader_runnable(self, record, simulation):
    adapter = get(self, "_adapter")
    cdef tuple fields = items_of(record)
    if type(record) is not TickRecord or adapter.fields_differ or not has_only_inputs(fields):
        return plain.RecordingLoader_runnable(self, record, simulation)
    if fields[TICK] != get(get(simulation, "state"), "tick") + 1:
        return plain.RecordingLoader_runnable(self, record, simulation)
    for _, codes in fields[INPUTS]:
        if not are_in_range(codes, adapter.old_schema.input._ranges):
            return plain.RecordingLoader_runnable(self, record, simulation)
    return record


def Summary_add(self, item):
    if type(item) is not Tick or get(self, "first_tick") is None or get(self, "_awaits_cold_keyframe"):
        return plain.Summary_add(self, item)
    record, digest = items_of(item)
    cdef tuple fields = items_of(record)
    if digest is None or not has_only_inputs(fields) or fields[TICK] != get(self, "last_tick") + 1:
        return plain.Summary_add(self, item)
    put(self, "last_tick", fields[TICK])
    put(self, "aborted_tick", None)
    add_to(self, "ticks", 1)
    return True


def Run_codes(self, controls):
    kind = get(get(self, "_simulation"), "schema").input
    if type(controls) is not dict:
        return plain.Run_codes(self, controls)
    cdef dict codes = {}, held = get(self, "_held"), values
    for player, one in (<dict>controls).items():
        if type(one) is not kind or type(player) is not int or player not in held:
            return plain.Run_codes(self, controls)
        values = PyObject_GenericGetDict(one, NULL)
        codings = <dict?>kind._codings
        codes[player] = tuple([coding.encode(values[name]) for name, coding in codings.items()])
    return codes


def Run_tick(self):
    simulation = get(self, "_simulation")
    state = get(simulation, "state")
    is_waiting = get(self, "_commands") or get(self, "_joins") or get(self, "_leaves") or get(state, "kicked")
    if is_waiting or get(self, "_writer") is not None:
        return plain.Run_tick(self)
    cdef dict applied = get(get(simulation, "inputs"), "_codes"), held = get(self, "_held")
    inputs = tuple([(player, codes) for player, codes in held.items() if codes != applied.get(player)])
    record = named_tuple(TickRecord, (get(state, "tick") + 1, (), (), inputs, (), (), (), ()))
    try:
        advance_tick(simulation, record)
    except GameCrash:
        put(self, "_closed", True)
        raise
    if get(state, "kicked") or get(simulation, "schema").input._presses:
        self._let_go()
