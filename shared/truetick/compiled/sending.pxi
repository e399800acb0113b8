# A snapshot's way to each client: the private rows, the trailer and the frame.

SNAPSHOT = None


def PrivateCodec_encode(self, updates):
    return private_rows_of(self, updates)


cdef dict private_rows_of(self, updates):
    cdef dict by_owner = {}
    for index, fields in (<dict?>get(self, "_fields")).items():
        if updates[index] is None:
            continue
        rows, _, ends = items_of(updates[index])
        if (ends and index in get(self, "_has_owner_only")) or not add_rows(index, fields, rows, by_owner):
            return plain.PrivateCodec_encode(self, updates)
    return by_owner


cdef bint add_rows(index, fields, rows, dict by_owner) except -1:
    """Return False if some field is not a number."""
    ids, owners = rows["id"], rows["owner"]
    if not (is_column(ids, np.NPY_INT64) and is_column(owners, np.NPY_INT64) and len(ids) == len(owners)):
        return False
    cdef list columns = [rows[name] for name in <dict?>fields]
    for column in columns:
        is_of_numbers = is_column(column, np.NPY_FLOAT64) or is_column(column, np.NPY_INT64)
        is_of_numbers = is_of_numbers or is_column(column, np.NPY_BOOL)
        if not is_of_numbers or length(column) != length(ids):
            return False
    cdef Py_ssize_t row
    cdef list values
    for row in range(length(ids)):
        if integers(owners)[row]:
            values = [index, integers(ids)[row]]
            for column in columns:
                values.append(np.PyArray_GETITEM(column, np.PyArray_GETPTR1(column, row)))
            (<list?>by_owner.setdefault(integers(owners)[row], [])).append(tuple(values))
    return True


cdef bytes trailer_of(bytes rows, int64_t input_tick, int64_t early_us, int64_t applied):
    """`Trailer.encode`, for a client that has no events of its own and has lost none."""
    cdef char[2 + 3 * 9] rest
    rest[0] = <char>0x90  # No events.
    rest[1] = <char>0xC2  # False.
    cdef char* end = write_integer(write_integer(write_integer(rest + 2, input_tick), early_us), applied)
    cdef Py_ssize_t rest_size = end - rest, size = len(rows)
    trailer = PyBytes_FromStringAndSize(NULL, 1 + size + rest_size)
    PyBytes_AS_STRING(trailer)[0] = <char>0x96  # An array of six.
    memcpy(PyBytes_AS_STRING(trailer) + 1, PyBytes_AS_STRING(rows), size)
    memcpy(PyBytes_AS_STRING(trailer) + 1 + size, rest, rest_size)
    return trailer


def Broadcast_send(self, snapshot, slip):
    broadcast(self, snapshot, slip)


cdef int broadcast(self, snapshot, slip) except -1:
    changes, section = items_of(snapshot)
    tick, updates, events, control_ids, subjects = items_of(changes)
    if events or subjects or get(self, "_visibility") is not None:
        plain.Broadcast_send(self, snapshot, slip)
        return 0
    add_to(self, "snapshots", 1)
    put(self, "_last", snapshot)
    cost_us = get(self, "tick_cost_ns") // 1000
    # The nil that stands for the trailer is cut off.
    message = (SNAPSHOT, tick, slip, cost_us, control_ids, False, (section,), (), None)
    delta = packed_by(self, message)[:-1]
    private_rows = private_rows_of(get(self, "_private"), updates)
    others = deliver_to_steady(self, get(get(self, "_connections"), "watching"), tick, delta, private_rows)
    if others:
        self._close_the_idle(self._deliver_to_laggards(others, slip, delta, private_rows, {}))
    return 0


def Broadcast_deliver_to_steady(self, peers, tick, delta, dict private_rows, dict own_events):
    if own_events:
        return plain.Broadcast_deliver_to_steady(self, peers, tick, delta, private_rows, own_events)
    return deliver_to_steady(self, peers, tick, delta, private_rows)


cdef list deliver_to_steady(self, peers, tick, delta, dict private_rows):
    outbox = get(get(self, "_connections"), "outbox")
    oldest_seen_tick = tick - get(get(self, "_laggards"), "unseen_ticks_max")
    cdef list others = []
    for peer in peers:
        is_blocked = get(peer, "congested") or get(peer, "queued") or get(peer, "flow")
        if is_blocked or not get(peer, "in_step") or (get(peer, "seen_tick") or 0) < oldest_seen_tick:
            others.append(peer)
            continue
        shared = delta if type(delta) is bytes else delta(peer)
        rows = packed_by(self, private_rows.get(get(peer, "listener"), ()))
        inputs = get(peer, "inputs")
        trailer = trailer_of(
            b"\xc0" if rows == get(peer, "private_rows") else rows,
            integer(peer, "input_tick"),
            get(peer, "early_ns") // 1000,
            0 if inputs is None else integer(inputs, "applied_number"),
        )
        put(peer, "private_rows", rows)
        put(peer, "sent_tick", tick)
        put(peer, "input_tick", 0)
        put(peer, "early_ns", 0)
        put(peer, "queued", 1)
        outbox.append((peer, shared, trailer, None))
    return others


def ServerWebSocket_send(self, bytes shared not None, bytes own not None):
    transport = get(self, "_transport")
    cdef Py_ssize_t size = len(shared) + len(own), head = 2 if size <= 125 else 4
    if size > 0xFFFF or get(self, "_closing") or transport.is_closing():
        return plain.ServerWebSocket_send(self, shared, own)
    put(self, "sent_bytes", integer(self, "sent_bytes") + size)
    frame = PyBytes_FromStringAndSize(NULL, head + size)
    cdef char* out = PyBytes_AS_STRING(frame)
    out[0] = <char>0x82
    out[1] = <char>min(size, 126)
    if head == 4:
        out[2] = <char>(size >> 8)
        out[3] = <char>size
    memcpy(out + head, PyBytes_AS_STRING(shared), len(shared))
    memcpy(out + head + len(shared), PyBytes_AS_STRING(own), len(own))
    transport.write(frame)
