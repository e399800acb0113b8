-- The directory's operations. Each is atomic. ARGV is the keys' prefix, the operation, and its JSON.
--   node:NAME   what a node last said of itself. It expires with the node's leases
--   room:NAME   a lease: node, token and epoch. Epoch 0 is a room that was placed there and is not yet open
--   inbox:TOKEN rooms for a node to take over
--   since       from when nodes have been heard without a break
local prefix, operation, given = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function node_named(name)
    local values = redis.call("HMGET", prefix .. "node:" .. name, "token", "url", "beats", "load", "accepts")
    return values[1] and {
        name = name, token = values[1], url = values[2], beats = tonumber(values[3]),
        load = tonumber(values[4]), accepts = values[5] == "true",
    }
end

local function live_nodes()
    local nodes, names = {}, redis.call("SMEMBERS", prefix .. "nodes")
    table.sort(names)
    for _, name in ipairs(names) do
        local node = node_named(name)
        if node then table.insert(nodes, node) else redis.call("SREM", prefix .. "nodes", name) end
    end
    return nodes
end

local function owner_of(room)
    local lease = redis.call("HMGET", prefix .. "room:" .. room, "node", "token", "epoch")
    local node = lease[1] and node_named(lease[1])
    if node and node.token == lease[2] then
        node.epoch = tonumber(lease[3])
        return node
    end
end

local function lease(room, node, epoch)
    redis.call("HSET", prefix .. "room:" .. room, "node", node.name, "token", node.token, "epoch", epoch)
    redis.call("PEXPIRE", prefix .. "room:" .. room, given.lease_ms)
end

local function release(room)
    if redis.call("HGET", prefix .. "room:" .. room, "token") == given.token then
        redis.call("DEL", prefix .. "room:" .. room)
    end
end

local operations = {}

function operations.beat()
    local key, namesake, lost = prefix .. "node:" .. given.name, node_named(given.name), {}
    if namesake and namesake.token ~= given.token then return {taken = true} end
    redis.call("HSET", key, "token", given.token, "url", given.url, "beats", given.beats,
        "load", given.load, "accepts", tostring(given.accepts), "listing", given.listing)
    redis.call("PEXPIRE", key, given.lease_ms)
    redis.call("SADD", prefix .. "nodes", given.name)
    redis.call("SET", prefix .. "since", string.format("%.0f", now), "NX")
    redis.call("PEXPIRE", prefix .. "since", given.break_ms)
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

function operations.place()
    if given.why == "moving" then release(given.room) end
    local best = owner_of(given.room)
    if best or given.why == "looking" then return {node = best} end
    if given.why == "orphaned" then  -- After a break, its owner may be alive and about to say so.
        local since = tonumber(redis.call("GET", prefix .. "since"))
        if not since or now - since < given.settle_ms then return {unsettled = true} end
    end
    for _, node in ipairs(live_nodes()) do
        if given.why == "here" and node.token == given.token then node.load = -1 end
        if node.accepts and (not best or node.load < best.load) then best = node end
    end
    if best then
        lease(given.room, best, 0)
        redis.call("HINCRBY", prefix .. "node:" .. best.name, "load", 2)
        if given.why == "orphaned" or given.why == "moving" then
            redis.call("RPUSH", prefix .. "inbox:" .. best.token, given.room)
            redis.call("PEXPIRE", prefix .. "inbox:" .. best.token, given.lease_ms)
        end
    end
    return {node = best}
end

function operations.ownerless()
    local rooms = {}
    for _, room in ipairs(given.rooms) do
        if not owner_of(room) then table.insert(rooms, room) end
    end
    return {rooms = rooms}
end

function operations.survey()
    local nodes = live_nodes()
    for _, node in ipairs(nodes) do node.listing = redis.call("HGET", prefix .. "node:" .. node.name, "listing") end
    return {nodes = nodes}
end

function operations.opened()
    lease(given.room, given, given.epoch)
    return {}
end

function operations.release()
    release(given.room)
    return {}
end

function operations.leave()
    local node = node_named(given.name)
    if node and node.token == given.token then redis.call("DEL", prefix .. "node:" .. given.name) end
    return {}
end

return cjson.encode(operations[operation]())
