-- Lanes hold the names of tasks. A lane's name is a letter and a queue: `r` is ready and `a` must run
-- alone (lists); `d` is delayed and `h` is the leases (sorted by time). `x` holds the runs that expire.
-- The directory lists the lanes that are not empty, each with the time that it is next due.
-- luacheck: read globals call sub stem now

local directory, claims = stem .. ':lanes', stem .. ':claims'
local touched, batches = {}, {}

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

-- The arguments of a command that `flush` will send once for all who add to them.
local function batch(command, key)
  local arguments = {}
  batches[#batches + 1] = { command, key, arguments }
  return arguments
end

local pushes = {}

local function push(lane, name)
  local names = pushes[lane]
  if not names then
    names = batch('RPUSH', lane_key(lane))
    pushes[lane], touched[lane] = names, true
  end
  names[#names + 1] = name
end

local function flush()
  for _, entry in ipairs(batches) do
    local arguments = entry[3]
    for from = 1, #arguments, 2000 do
      call(entry[1], entry[2], unpack(arguments, from, math.min(from + 1999, #arguments)))
    end
  end
  batches, pushes = {}, {}
end

local function add_timed(lane, time, name)
  touched[lane] = true
  call('ZADD', lane_key(lane), time, name)
end

local function remove_timed(lane, name)
  touched[lane] = true
  call('ZREM', lane_key(lane), name)
end

-- The first names of a lane; of a sorted one, those due by `time`.
local function peek(lane, count, time)
  if is_list(lane) then
    return call('LRANGE', lane_key(lane), 0, count - 1)
  end
  return call('ZRANGEBYSCORE', lane_key(lane), '-inf', time, 'LIMIT', 0, count)
end

local function drop(lane, count)
  if count > 0 then
    touched[lane] = true
    if is_list(lane) then
      call('LTRIM', lane_key(lane), count, -1)
    else
      call('ZREMRANGEBYRANK', lane_key(lane), 0, count - 1)
    end
  end
end

-- A lease's name is its claim's token and the lane that the tasks came from.
local function lease_lane(lease)
  return 'h' .. sub(lease, 14)
end

local function end_lease(lease)
  remove_timed(lease_lane(lease), lease)
  call('HDEL', claims, lease, '#' .. lease)
end

local function wait_until(time)
  return math.max(0, math.ceil(time - now))
end

local function list_lane(lane)
  local due
  if is_list(lane) then
    due = call('EXISTS', lane_key(lane)) == 1 and '0'
  else
    due = call('ZRANGE', lane_key(lane), '0', '0', 'WITHSCORES')[2]
  end
  if not due then
    call('ZREM', directory, lane)
    return
  end
  local before = sub(lane, 1, 1) == 'd' and call('ZSCORE', directory, lane)
  local added = call('ZADD', directory, due, lane) == 1
  if added and sub(lane, 1, 1) ~= 'h' or before and tonumber(due) < tonumber(before) then
    tell_workers(wait_until(due) .. ' ' .. lane)
  end
end

-- The last step of every script that writes.
local function commit()
  flush()
  for lane in pairs(touched) do
    list_lane(lane)
  end
end

-- Each lane that is not empty, and the milliseconds until it is due.
local function survey()
  local lanes = call('ZRANGE', directory, '0', '-1', 'WITHSCORES')
  for i = 2, #lanes, 2 do
    lanes[i] = wait_until(lanes[i])
  end
  return lanes
end
