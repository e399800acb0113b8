# The recorded tick and its snapshot: the twins of recording/ and of codec/collector.py and section.py.

Changes = None
Chunk = None
TakenSnapshot = None
Update = None
add_marks = None
compressed = None
ignore_lap = None
COMPRESS_FROM_BYTES = None
DIGEST = None
NO_TABLES = None
RECORD = None
SNAPSHOTS = None
TICKS = None

# The recorder


cdef int add_entry(recorder, kind, tick, bytes data) except -1:
    """`Recorder._add`."""
    if not get(recorder, "dropping"):
        add_to(recorder, "_queued_bytes", len(data))
        get(recorder, "_queue").append((kind, tick, data))
    return 0


def Recorder_before_tick(self, record):
    before_tick(self, record)


cdef int before_tick(recorder, record) except -1:
    if get(recorder, "_queued_bytes") - get(recorder, "_drained_bytes") > get(recorder, "_backlog_bytes_max"):
        put(recorder, "dropping", True)
    cdef tuple fields = items_of(record)
    cdef Py_ssize_t count = len(fields)
    while count > 1 and type(fields[count - 1]) is tuple and not <tuple>fields[count - 1]:
        count -= 1
    return add_entry(recorder, TICKS, fields[TICK], packed_by(recorder, (RECORD,) + fields[:count]))


def Recorder_after_tick(self):
    after_tick(self)


cdef int after_tick(recorder) except -1:
    simulation = get(recorder, "_simulation")
    data = packed_by(recorder, (DIGEST, digest_of(simulation)))
    return add_entry(recorder, TICKS, get(get(simulation, "state"), "tick"), data)


def Recorder_snapshot(self, changes, public, public_delta):
    record_snapshot(self, changes, public, public_delta)


cdef int record_snapshot(recorder, changes, public_encoder, public_delta) except -1:
    tick, updates, events, _, _ = items_of(changes)
    if get(recorder, "header").snapshots:
        sections = (public_delta, section_of(get(recorder, "_hidden"), tick, updates))
        add_entry(recorder, SNAPSHOTS, tick, packed_by(recorder, (tick, sections, events)))
    put(recorder, "_public", public_encoder)
    cache = get(get(recorder, "_simulation"), "cache")
    if tick >= get(recorder, "_keyframe_due_tick") or tick == get(cache, "dropped_tick"):
        recorder._keyframe_if_due(tick)
    return 0


def Recorder_drain(self):
    queue = get(self, "_queue")
    cdef list entries = list(queue), chunks = []
    for entry in entries:
        if (<tuple?>entry)[0] is not TICKS and (<tuple>entry)[0] is not SNAPSHOTS:
            return plain.Recorder_drain(self)
    take = queue.popleft
    for _ in entries:
        take()
    for kind in (TICKS, SNAPSHOTS):
        run = [entry for entry in entries if (<tuple>entry)[0] is kind]
        if run:
            payload = b"".join([(<tuple>entry)[2] for entry in run])
            add_to(self, "_drained_bytes", len(payload))
            chunks.append(named_tuple(Chunk, (kind, run[0][1], run[-1][1], payload)))
    return chunks


# The snapshot


def ChangeCollector_note_tick(self, *, last):
    note_tick(self, last)


cdef int note_tick(collector, last) except -1:
    simulation = get(collector, "_simulation")
    state = get(simulation, "state")
    cdef bint is_eventful = get(state, "next_id") > get(state, "first_new_id") or bool(get(state, "emitted"))
    for store in <list?>get(simulation, "stores"):
        if <list?>get(store, "ended") or <set?>get(store, "dead"):
            is_eventful = True
    if is_eventful:
        plain.ChangeCollector_note_tick(collector, last=last)
    return 0


def ChangeCollector_collect(self):
    return collect(self)


cdef object collect(collector):
    state = get(get(collector, "_simulation"), "state")
    if get(state, "players") is not get(collector, "_collected_players"):
        return plain.ChangeCollector_collect(collector)
    cdef list updates = []
    for store, log in <list?>get(collector, "_mark_logs"):
        rows = get(store, "_rows")
        if rows is None or get(log, "_count"):
            updates.append(log.take(store.rows()))
        else:
            updates.append(named_tuple(Update, (rows, None, None)))
    updates.append(None)
    happened = (get(collector, "_events"), get(collector, "_control_ids"), get(collector, "_subjects"))
    put(collector, "_events", [])
    put(collector, "_control_ids", [])
    put(collector, "_subjects", {})
    return named_tuple(Changes, (get(state, "tick"), updates) + happened)


def SectionEncoder_encode(self, tick, updates):
    return section_of(self, tick, updates)


cdef bytes section_of(encoder, tick, updates):
    if get(encoder, "_keeps_last_encoded"):
        return plain.SectionEncoder_encode(encoder, tick, updates)
    put(encoder, "_sync", None)
    cdef dict baselines = get(encoder, "_baselines")
    cdef list tables = []
    for index, layout in (<dict?>get(encoder, "layouts")).items():
        update = updates[index]
        if update is None:
            continue
        rows, starts, ends = items_of(update)
        old = baselines[index]
        old_rows, old_slope = items_of(old)
        captured = capture(layout, rows, items_of(old_rows)[0])
        parts, new = delta_of(layout, old, captured) or plain.encode_delta(layout, old, captured)
        baselines[index] = new
        if starts or ends:
            add_marks(layout, parts, update, old, new, tick)
        if parts or PyArray_CountNonzero(<np.ndarray?>old_slope):
            tables.append((index, parts))
    return sealed(encoder, tables)


def SectionEncoder_seal(self, tables):
    return sealed(self, tables)


cdef bytes sealed(encoder, tables):
    if not tables:
        return NO_TABLES
    cdef bytes raw = packed_by(encoder, tables)
    if len(raw) < <Py_ssize_t>COMPRESS_FROM_BYTES:
        return (<bytes?>NO_TABLES)[:1] + raw
    return compressed(raw, get(encoder, "_compressor"))


# The tick


cdef inline int end_stage(lap, str stage) except -1:
    if lap is not ignore_lap:
        lap(stage)
    return 0


def TickRunner_take_snapshot(self):
    return take_snapshot(self)


cdef object take_snapshot(runner):
    changes = collect(get(runner, "_collector"))
    tick, updates, _, _, _ = items_of(changes)
    put(runner, "snapshot_tick", tick)
    encoder, recorder, lap = get(runner, "encoder"), get(runner, "_recorder"), get(runner, "_lap")
    section = section_of(encoder, tick, updates)
    end_stage(lap, "encoding")
    if recorder is not None:
        record_snapshot(recorder, changes, encoder, section)
        end_stage(lap, "recording")
    return named_tuple(TakenSnapshot, (changes, section))


def TickRunner_run(self, record, force_snapshot=False, look=None):
    return take_snapshot(self) if run_tick(self, record, force_snapshot, look) else None


cdef bint run_tick(runner, record, bint force_snapshot, look) except -1:
    """Return whether a snapshot is due."""
    simulation, recorder, lap = get(runner, "_simulation"), get(runner, "_recorder"), get(runner, "_lap")
    if recorder is not None:
        before_tick(recorder, record)
    end_stage(lap, "inputs")
    advance_tick(simulation, record)
    setup = get(simulation, "setup")
    cdef int64_t tick_rate = integer(setup, "tick_rate"), snapshot_rate = integer(setup, "snapshot_rate")
    cdef int64_t tick = items_of(record)[TICK]
    cdef bint is_due = force_snapshot or tick % tick_rate * snapshot_rate % tick_rate < snapshot_rate
    if get(get(simulation, "state"), "kicked"):
        is_due = True
    if look is not None and (is_due or get(runner, "_looks_every_tick")):
        look()
    end_stage(lap, "checking")
    if recorder is not None:
        after_tick(recorder)
        end_stage(lap, "recording")
    note_tick(get(runner, "_collector"), is_due)
    return is_due
