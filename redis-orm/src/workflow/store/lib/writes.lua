-- Changing lanes and indexes. Appends gather in batches, and `commit` ends every script that writes.

-- include workflow/store/lib/tolerant.lua
-- include workflow/store/lib/lanes.lua

-- The lanes whose entries in the directory `commit` must bring up to date. A lane's value is `DUE_NOW`
-- if it is known to have tasks that are due, and `true` if it has to be looked at.
local touched, batches, DUE_NOW = {}, {}, '0'

-- An ACL may forbid publishing. Listeners also poll, so that only slows them.
local function publish(channel, message)
  redis.pcall('PUBLISH', string.match(stem, '^(.*):') .. '}:' .. channel, message)
end

local function tell_workers(message)
  publish('wake', string.match(stem, '(%d+)}$') .. ' ' .. message)
end

-- A new batch: the arguments of one command, which callers add to and `flush` sends. `n` counts them.
local function batch(command, key)
  local arguments = { n = 0, command = command, key = key }
  batches[#batches + 1] = arguments
  return arguments
end

-- The batch that appends to each list.
local pushes = {}

local function push(lane, name)
  local names = pushes[lane]
  if not names then
    names = batch('RPUSH', lane_key(lane))
    pushes[lane] = names
  end
  local n = names.n + 1
  names[n], names.n, touched[lane] = name, n, DUE_NOW
end

local function flush()
  for i = 1, #batches do
    local arguments = batches[i]
    -- `unpack` fails at 8,000 values.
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

-- Removes the first `count` entries of a lane.
local function drop(lane, count)
  if count > 0 then
    touched[lane] = true
    if is_list(lane) then
      call('LTRIM', lane_key(lane), count, '-1')
    else
      call('ZREMRANGEBYRANK', lane_key(lane), 0, count - 1)
    end
  end
end

-- Sends the batches, brings the directory up to date, and wakes workers for lanes that are due sooner than they were.
local function commit()
  flush()
  for lane, due in pairs(touched) do
    local kind = sub(lane, 1, 1)
    if due ~= DUE_NOW and is_list(lane) then
      due = call('LLEN', lane_key(lane)) > 0 and DUE_NOW
    elseif due ~= DUE_NOW then
      due = call('ZRANGE', lane_key(lane), '0', '0', 'WITHSCORES')[2]
    end
    if due then
      local before = kind == LANE_DELAYED and call('ZSCORE', directory, lane)
      local added = call('ZADD', directory, due, lane) == 1
      if added and kind ~= LANE_LEASES or before and tonumber(due) < tonumber(before) then
        tell_workers(string.format('%d %s', math.max(0, math.ceil(due - now)), lane))
      end
    else
      call('ZREM', directory, lane)
    end
  end
end
