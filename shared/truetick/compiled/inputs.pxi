# An input's way from the socket to the game: the frame, the message, the queue and the tick's record.

TickRecord = None
INPUT = None
PLAYING = None
DELAY_STEPS_PER_TICK = None
NEXT_TICK = None

# The WebSocket frame


def ServerWebSocket_data_received(self, data):
    # These are a stranger's bytes. Only one whole binary frame with a mask and a short length is read here.
    if type(data) is not bytes or not 6 <= len(<bytes>data) <= 6 + 125:
        return plain.ServerWebSocket_data_received(self, data)
    cdef uint8_t* frame = <uint8_t*>PyBytes_AS_STRING(data)
    cdef Py_ssize_t place, size = len(<bytes>data) - 6
    receiver = get(self, "_receiver")
    if frame[0] != 0x82 or frame[1] != 0x80 + size or receiver is None:
        return plain.ServerWebSocket_data_received(self, data)
    if get(self, "_unparsed_bytes") or get(self, "_fragments") is not None:
        return plain.ServerWebSocket_data_received(self, data)
    ticks = get(self, "_ticks")
    now_ns = get(self, "_now_ns")()
    if now_ns >= get(ticks, "wake_ns") or get(self, "_paid_until_ns") > now_ns:
        return plain.ServerWebSocket_data_received(self, data)

    put(self, "_paid_until_ns", now_ns + get(self, "_frame_ns"))
    message = PyBytes_FromStringAndSize(NULL, size)
    for place in range(size):
        PyBytes_AS_STRING(message)[place] = <char>(frame[6 + place] ^ frame[2 + (place & 3)])
    receiver.receive(get(self, "_handler"), message, now_ns)
    ticks.after_read(receiver, size + 6)


# The message


cdef struct Cursor:
    uint8_t* at
    uint8_t* end


cdef bint read_integer(Cursor* cursor, int64_t* value) noexcept:
    """Read a msgpack integer of up to 32 bits. Return False for anything else, or if the bytes run out."""
    if cursor.at == cursor.end:
        return False
    cdef uint8_t head = cursor.at[0]
    cursor.at += 1
    if head < 0x80 or head >= 0xE0:
        value[0] = <signed char>head
        return True
    if not (0xCC <= head <= 0xCE or 0xD0 <= head <= 0xD2):
        return False
    cdef int place, size = 1 << (head & 3)
    if cursor.end - cursor.at < size:
        return False
    value[0] = -1 if head >= 0xD0 and cursor.at[0] >= 0x80 else 0
    for place in range(size):
        value[0] = value[0] * 256 + cursor.at[place]
    cursor.at += size
    return True


cdef bint read_array_of(Cursor* cursor, Py_ssize_t count) noexcept:
    """Read the head of a msgpack array. Return whether it is a short one of that many items."""
    if cursor.at == cursor.end or count > 15 or cursor.at[0] != 0x90 + count:
        return False
    cursor.at += 1
    return True


cdef tuple read_codes(Cursor* cursor, tuple ranges):
    """Return the codes, or None unless each is within its range."""
    cdef int64_t code
    cdef Py_ssize_t place
    if not read_array_of(cursor, len(ranges)):
        return None
    cdef list codes = []
    for place in range(len(ranges)):
        limits = <tuple?>ranges[place]
        if not read_integer(cursor, &code) or not <int64_t>limits[2] <= code <= <int64_t>limits[3]:
            return None
        codes.append(code)
    return tuple(codes)


def RoomMachine_receive(self, peer, data, now_ns):
    # These are a stranger's bytes. Only an input or a step with nothing wrong with it is read here.
    sender = (<dict?>get(self, "_peers")).get(peer)
    if sender is None or type(data) is not bytes:
        return plain.RoomMachine_receive(self, peer, data, now_ns)
    if get(sender, "state") is not PLAYING:
        if get(sender, "state") is STEPPING and receive_step(self, sender, data, now_ns):
            return
        return plain.RoomMachine_receive(self, peer, data, now_ns)
    inbox = get(self, "_inbox")
    cdef Cursor cursor
    cursor.at = <uint8_t*>PyBytes_AS_STRING(data)
    cursor.end = cursor.at + len(<bytes>data)
    cdef int64_t number = 0, wanted_tick = 0, seen = 0, delay_steps = 0
    codes = None
    if read_array_of(&cursor, 5) and read_integer(&cursor, &number) and read_integer(&cursor, &wanted_tick):
        codes = read_codes(&cursor, get(inbox, "_code_ranges"))
    if not (
        codes is not None
        and read_integer(&cursor, &seen)
        and read_integer(&cursor, &delay_steps)
        and cursor.at == cursor.end
        and number == <int64_t>INPUT
        and wanted_tick >= 0
        and 0 <= seen <= integer(sender, "sent_tick")
        and 0 <= delay_steps < 2**31
        and len(<bytes>data) <= get(self, "_message_bytes_max")
    ):
        return plain.RoomMachine_receive(self, peer, data, now_ns)

    # The rest is `Inbox.on_input`.
    put(sender, "seen_tick", seen)
    cdef int64_t present_tick = integer(get(inbox, "_state"), "tick")
    cdef int64_t tick = present_tick + 1
    if wanted_tick > present_tick:
        tick = present_tick + min(wanted_tick - present_tick, integer(inbox, "_lead_ticks_max"))
    seen_steps = wanted_tick * <int64_t>DELAY_STEPS_PER_TICK - delay_steps
    if get(inbox, "_rewinds"):
        seen_steps = inbox._nearest_credible(sender, seen_steps)
    queue_input(get(sender, "inputs"), tick, codes, seen_steps)
    (<set?>get(inbox, "_due")[tick]).add(get(sender, "player"))
    if wanted_tick <= tick:
        early_ns = due_ns(get(inbox, "_schedule"), wanted_tick) - now_ns
        if not get(sender, "input_tick") or early_ns < get(sender, "early_ns"):
            put(sender, "input_tick", wanted_tick)
            put(sender, "early_ns", max(early_ns, -(2**62)))


cdef object due_ns(schedule, int64_t tick):
    cdef int64_t ticks = tick - integer(schedule, "_start_tick") + integer(schedule, "slip")
    cdef int64_t millihertz = integer(schedule, "_millihertz"), scale = 1_000_000_000_000
    # Taking out the whole thousands of seconds keeps each product within 64 bits.
    if not (0 < millihertz < 9_000_000 and -9_000_000 < ticks // millihertz < 9_000_000):
        return plain.Schedule_due_ns(schedule, tick)
    cdef int64_t since_ns = ticks // millihertz * scale + ticks % millihertz * scale // millihertz
    return get(schedule, "_start_ns") + since_ns


def Schedule_due_ns(self, tick):
    cdef int64_t number
    if not is_int64(tick, &number) or not -(2**62) < number < 2**62:
        return plain.Schedule_due_ns(self, tick)
    return due_ns(self, number)


# The queue


cdef bint has_press(queue, codes) except -1:
    for place in <dict?>get(queue, "_presses"):
        if codes[place]:
            return True
    return False


cdef int queue_input(queue, int64_t tick, codes, seen_steps) except -1:
    """`InputQueue.add`, which still does the work if there is a press to keep."""
    cdef list waiting = get(queue, "_waiting")
    replaces = waiting and <int64_t>(<tuple?>waiting[-1])[0] >= tick
    if get(queue, "_presses") and (replaces or has_press(queue, codes)):
        queue.add(tick, codes, seen_steps)
        return 0
    put(queue, "_added", integer(queue, "_added") + 1)
    while waiting and <int64_t>(<tuple?>waiting[-1])[0] >= tick:
        waiting.pop()
    if seen_steps > get(queue, "_seen_steps"):
        put(queue, "_seen_steps", seen_steps)
    waiting.append((tick, codes, get(queue, "_added"), get(queue, "_seen_steps")))
    return 0


cdef tuple take_input(queue, tick):
    """`InputQueue.take`, and then what `next_change` says."""
    cdef list waiting = get(queue, "_waiting")
    cdef dict presses = get(queue, "_presses")
    if presses:
        is_pressed = any(presses.values()) or has_press(queue, get(queue, "_held"))
        for entry in waiting:
            is_pressed = is_pressed or has_press(queue, entry[1])
        if is_pressed:
            codes = queue.take(tick)
            return codes, queue.next_change(codes)
    while waiting and (<tuple?>waiting[0])[0] <= tick:
        _, codes, number, seen_steps = <tuple>waiting.pop(0)
        put(queue, "_held", codes)
        put(queue, "_taken_number", number)
        put(queue, "delay_steps", tick * DELAY_STEPS_PER_TICK - seen_steps)
        put(queue, "heard_tick", tick)
    put(queue, "applied_number", get(queue, "_taken_number"))
    return get(queue, "_held"), waiting[0][0] if waiting else None


# The record


def Roster_seal(self, tick, leaves, joins):
    return seal(self, tick, leaves, joins)


cdef object seal(self, tick, leaves, joins):
    due = get(self, "due")
    # A seat that has a command waiting is always due on the next tick.
    if NEXT_TICK in due or <dict?>get(self, "_links"):
        return plain.Roster_seal(self, tick, leaves, joins)
    players = due.pop(tick, None)
    if players is None:
        return named_tuple(TickRecord, (tick, leaves, joins, (), (), (), (), ()))

    cdef list inputs = [], delays = []
    cdef dict seats = get(self, "seats"), recorded_delays = get(get(self, "_rewind"), "delays")
    cdef int64_t delay, recorded_delay, slack = integer(self, "_delay_slack_steps")
    for player in sorted(players):
        seat = seats.get(player)
        if seat is None:
            continue
        queue = get(seat, "inputs")
        codes, next_due = take_input(queue, tick)
        if codes != get(seat, "applied"):
            put(seat, "applied", codes)
            inputs.append((player, codes))

        recorded_delay = recorded_delays.get(player, 0)
        if not is_int64(get(queue, "delay_steps"), &delay):
            delay = INT64_MAX if get(queue, "delay_steps") > 0 else INT64_MIN
        if not recorded_delay - slack <= delay <= recorded_delay + slack:
            delay = min(max(delay, 0), integer(self, "_delay_steps_max"))
            if delay != recorded_delay:
                delays.append((player, delay))

        if next_due is not None:
            due[next_due].add(player)
    return named_tuple(TickRecord, (tick, leaves, joins, tuple(inputs), (), tuple(delays), (), ()))


# What the game reads


cdef int change_inputs(self, tuple changes) except -1:
    """`Inputs._change`."""
    cdef dict held = get(self, "_codes")
    cdef set undecoded = get(self, "_undecoded")
    for player, codes in changes:
        if player in held:
            held[player] = codes
            undecoded.add(player)
    return put(self, "_matrix", None)


def Inputs_all(self):
    return decoded_inputs(self)


def Inputs_items(self, /, *more, **named):
    if more or named:
        return plain.Inputs_items(self, *more, **named)
    return decoded_inputs(self).items()


cdef dict decoded_inputs(self):
    cdef dict decoded = get(self, "_decoded"), values
    cdef set undecoded = get(self, "_undecoded")
    while undecoded:
        player = undecoded.pop()
        codes = get(self, "_codes")[player]
        kind = get(self, "_kind")
        controls = object.__new__(kind)
        values = PyObject_GenericGetDict(controls, NULL)
        for place, name, decode in <tuple?>kind._decoders:
            values[name] = decode(codes[place])
        decoded[player] = controls
    return decoded


def flat_codes(list all_codes not None):
    cdef Py_ssize_t place, at = 0, width = len(all_codes[0]) if all_codes else 0
    flat = new_column(width * len(all_codes), np.NPY_INT64)
    for codes in all_codes:
        if type(codes) is not tuple or len(<tuple>codes) != width:
            return plain.flat_codes(all_codes)
        for place in range(width):
            if not is_int64((<tuple>codes)[place], integers(flat) + at + place):
                return plain.flat_codes(all_codes)
        at += width
    return flat
