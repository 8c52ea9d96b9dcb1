-- Lanes hold the names of tasks. A lane's name is a letter and a queue: `r` is ready and `a` must run
-- alone (lists); `d` is delayed and `h` is the leases (sorted by time). `x` holds the runs that expire.
-- The directory lists the lanes that are not empty, each with the time that it is next due.
-- luacheck: read globals call sub stem now

local directory, claims = stem .. ':lanes', stem .. ':claims'
-- The lanes to list again, each with `FILLED` if it is known to have tasks that are due.
local touched, batches, FILLED = {}, {}, '0'

local function lane_key(lane)
  return stem .. ':lane:' .. lane
end

local function is_list(lane)
  local kind = sub(lane, 1, 1)
  return kind == 'r' or kind == 'a'
end

-- An ACL may forbid publishing. Listeners also poll, so that only slows them.
local function publish(channel, message)
  redis.pcall('PUBLISH', string.match(stem, '^(.*):') .. '}:' .. channel, message)
end

local function tell_workers(message)
  publish('wake', string.match(stem, '(%d+)}$') .. ' ' .. message)
end

-- The arguments of a command that `flush` will send once for all who add to them. `n` counts them.
local function batch(command, key)
  local arguments = { n = 0, command = command, key = key }
  batches[#batches + 1] = arguments
  return arguments
end

local pushes = {}

local function push(lane, name)
  local names = pushes[lane]
  if not names then
    names = batch('RPUSH', lane_key(lane))
    pushes[lane] = names
  end
  local n = names.n + 1
  names[n], names.n, touched[lane] = name, n, FILLED
end

local function flush()
  for i = 1, #batches do
    local arguments = batches[i]
    for from = 1, arguments.n, 2000 do
      call(arguments.command, arguments.key, unpack(arguments, from, math.min(from + 1999, arguments.n)))
    end
    arguments.n = 0
  end
end

local function add_timed(lane, time, name)
  touched[lane] = true
  call('ZADD', lane_key(lane), time, name)
end

local function remove_timed(lane, name)
  touched[lane] = true
  call('ZREM', lane_key(lane), name)
end

-- The last step of every script that writes.
local function commit()
  flush()
  for lane, due in pairs(touched) do
    local kind = sub(lane, 1, 1)
    if due ~= FILLED and is_list(lane) then
      due = call('LLEN', lane_key(lane)) > 0 and FILLED
    elseif due ~= FILLED then
      due = call('ZRANGE', lane_key(lane), '0', '0', 'WITHSCORES')[2]
    end
    if due then
      local before = kind == 'd' and call('ZSCORE', directory, lane)
      local added = call('ZADD', directory, due, lane) == 1
      if added and kind ~= 'h' or before and tonumber(due) < tonumber(before) then
        tell_workers(string.format('%d %s', math.max(0, math.ceil(due - now)), lane))
      end
    else
      call('ZREM', directory, lane)
    end
  end
end
