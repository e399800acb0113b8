-- The directory's operations, which directory.py calls. Redis runs a script with nothing else in between,
-- so each operation is atomic.
--
-- ARGV holds the prefix of this game's keys, the operation's name, and its arguments as JSON. The arguments
-- always include the calling node's `name` and `token`. The token is new for each process, so it tells a
-- restarted node from the earlier one of the same name.
--
-- The keys, after the prefix:
--   nodes        The set of the nodes' names.
--   node:NAME    What a node said of itself in its last beat. It expires if the beats stop.
--   room:NAME    A lease, which says who owns a room: node, token and epoch. It expires unless a beat renews
--                it. Epoch 0 means that the room was placed on that node and is not yet open.
--   inbox:TOKEN  The rooms that a node is to take over.
--   since        The time from which beats have been arriving without a break.
local prefix, operation, given = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)  -- In milliseconds.

-- Returns the live node of that name, or false.
local function node_named(name)
    local values = redis.call("HMGET", prefix .. "node:" .. name, "token", "url", "beats", "load", "accepts")
    return values[1] and {
        name = name,
        token = values[1],
        url = values[2],
        beats = tonumber(values[3]),
        load = tonumber(values[4]),
        accepts = values[5] == "true",
    }
end

-- Returns the live nodes in the order of their names, and drops the names of the others from the set.
local function live_nodes()
    local nodes, names = {}, redis.call("SMEMBERS", prefix .. "nodes")
    table.sort(names)
    for _, name in ipairs(names) do
        local node = node_named(name)
        if node then
            table.insert(nodes, node)
        else
            redis.call("SREM", prefix .. "nodes", name)
        end
    end
    return nodes
end

-- Returns the node that owns a room, with the room's epoch, or nil. A lease counts only while the process
-- that took it is alive.
local function owner_of(room)
    local lease = redis.call("HMGET", prefix .. "room:" .. room, "node", "token", "epoch")
    local node = lease[1] and node_named(lease[1])
    if node and node.token == lease[2] then
        node.epoch = tonumber(lease[3])
        return node
    end
end

-- Gives a node the lease on a room, or renews it.
local function lease(room, node, epoch)
    redis.call("HSET", prefix .. "room:" .. room, "node", node.name, "token", node.token, "epoch", epoch)
    redis.call("PEXPIRE", prefix .. "room:" .. room, given.lease_ms)
end

-- Ends the lease on a room, if it is the caller's.
local function release(room)
    if redis.call("HGET", prefix .. "room:" .. room, "token") == given.token then
        redis.call("DEL", prefix .. "room:" .. room)
    end
end

local operations = {}

-- Records that the caller is alive, and renews its leases. A beat repeats all that the directory knows of
-- the node, so a Redis that has lost its data fills up again by itself.
-- Returns the live nodes and the rooms that the caller has `lost`, or `taken` if its name is in use.
function operations.beat()
    local key, namesake, lost = prefix .. "node:" .. given.name, node_named(given.name), {}
    if namesake and namesake.token ~= given.token then
        return {taken = true}
    end

    redis.call("HSET", key, "token", given.token, "url", given.url, "beats", given.beats,
        "load", given.load, "accepts", tostring(given.accepts), "listing", given.listing,
        "owners", given.owners)
    redis.call("PEXPIRE", key, given.lease_ms)
    redis.call("SADD", prefix .. "nodes", given.name)

    -- NX sets it only if it is missing, which it is after no node has beaten for `break_ms`.
    redis.call("SET", prefix .. "since", string.format("%.0f", now), "NX")
    redis.call("PEXPIRE", prefix .. "since", given.break_ms)

    -- Of two nodes that have a room open, the one with the later epoch wins. If the other node has yet to
    -- open it, nothing is decided until it has.
    for room, epoch in pairs(given.epochs) do
        local owner = owner_of(room)
        if not owner or owner.token == given.token or (owner.epoch > 0 and owner.epoch < epoch) then
            lease(room, given, epoch)
        elseif owner.epoch > epoch then
            table.insert(lost, room)
        end
    end
    return {lost = lost, nodes = live_nodes()}
end

-- Puts off the end of the caller's leases, for a node that cannot beat because a hook is holding it up.
-- It brings back nothing that has already run out.
function operations.extend()
    local node = node_named(given.name)
    if node and node.token == given.token then
        redis.call("PEXPIRE", prefix .. "node:" .. given.name, given.lease_ms)
        -- Like a beat, this shows that Redis can be reached, so the rooms of dead nodes need not wait.
        redis.call("PEXPIRE", prefix .. "since", given.break_ms)
        for _, room in ipairs(given.rooms) do
            if redis.call("HGET", prefix .. "room:" .. room, "token") == given.token then
                redis.call("PEXPIRE", prefix .. "room:" .. room, given.lease_ms)
            end
        end
    end
    return {}
end

-- Returns a room's owner. A room that has none goes to the least loaded node that accepts rooms.
-- `why` changes that:
--   looking   Only report the owner, and place nothing.
--   new       A client wants the room, and will be sent to the node that gets it.
--   here      The same, but the caller gets the room if it accepts rooms.
--   orphaned  Its owner has gone. The node that gets it is told through its inbox.
--   moving    The caller gives it up first. The node that gets it is told through its inbox.
function operations.place()
    if given.why == "moving" then
        release(given.room)
    end
    local best = owner_of(given.room)
    if best or given.why == "looking" then
        return {node = best}
    end

    -- Soon after a break in the beats, the room's owner may be alive and about to say so.
    if given.why == "orphaned" then
        local since = tonumber(redis.call("GET", prefix .. "since"))
        if not since or now - since < given.settle_ms then
            return {unsettled = true}
        end
    end

    for _, node in ipairs(live_nodes()) do
        if given.why == "here" and node.token == given.token then
            node.load = -1  -- This is below any real load.
        end
        if node.accepts and (not best or node.load < best.load) then
            best = node
        end
    end

    if best then
        lease(given.room, best, 0)
        -- Count the room and one player now, or every room placed before the next beat would go there too.
        redis.call("HINCRBY", prefix .. "node:" .. best.name, "load", 2)
        if given.why == "orphaned" or given.why == "moving" then
            redis.call("RPUSH", prefix .. "inbox:" .. best.token, given.room)
            redis.call("PEXPIRE", prefix .. "inbox:" .. best.token, given.lease_ms)
        end
    end
    return {node = best}
end

-- Returns those of the given rooms that have no owner.
function operations.ownerless()
    local rooms = {}
    for _, room in ipairs(given.rooms) do
        if not owner_of(room) then
            table.insert(rooms, room)
        end
    end
    return {rooms = rooms}
end

-- Returns the live nodes, each with the listing of its rooms and the marks of their seats, from its last beat.
function operations.survey()
    local nodes = live_nodes()
    for _, node in ipairs(nodes) do
        node.listing = redis.call("HGET", prefix .. "node:" .. node.name, "listing")
        node.owners = redis.call("HGET", prefix .. "node:" .. node.name, "owners")
    end
    return {nodes = nodes}
end

-- Records that the caller has opened a room, with that epoch.
function operations.opened()
    lease(given.room, given, given.epoch)
    return {}
end

-- Ends the caller's lease on a room.
function operations.release()
    release(given.room)
    return {}
end

-- Removes the caller. That ends all of its leases, since a lease counts only while its node is alive.
function operations.leave()
    local node = node_named(given.name)
    if node and node.token == given.token then
        redis.call("DEL", prefix .. "node:" .. given.name)
    end
    return {}
end

return cjson.encode(operations[operation]())
