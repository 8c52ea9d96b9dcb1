-- Reading lanes. A lane's name is a letter for its kind, a graph's fingerprint, a queue, and a colon and a
-- priority unless that is 0. Ready and suspect tasks are in lists, and all else is in sets that are sorted by time.

-- include workflow/store/lib/scopes.lua

-- Lists the lanes that are not empty, each with the time of its first entry.
local directory = stem .. ':lanes'

-- Holds the names of each lease's tasks.
local claims = stem .. ':claims'

local function lane_key(lane)
  return stem .. ':lane:' .. lane
end

local function is_list(lane)
  local kind = sub(lane, 1, 1)
  return kind == LANE_READY or kind == LANE_SUSPECTS
end

-- Whether a lane lists the lanes of nested scopes.
local function is_of_scopes(lane)
  local kind = sub(lane, 1, 1)
  return kind == LANE_SCOPE_TASKS or kind == LANE_SCOPE_UPKEEP
end

-- Whether a lane holds tasks of one of these queues.
local function is_paused(lane, queues)
  local kind = queues ~= '' and sub(lane, 1, 1)
  if not kind or #lane == 1 or kind == LANE_LEASES or kind == LANE_SCOPE_UPKEEP then
    return false
  end
  return string.find(queues, '/' .. string.match(lane, '^[^:]*', FINGERPRINT_SIZE + 2) .. '/', 1, true) ~= nil
end

local function micros(time)
  return math.floor(time * 1000 + 0.5)
end

-- An entry of a list is a task's name and a stamp: a space, and when it became ready in 16 digits of microseconds.
local function stamp(time)
  return string.format(' %016.0f', micros(time))
end

-- Gives an entry's task and its time in microseconds. An entry with no stamp is older than any with one,
-- but comes after the jobs that a dispatch has just released, whose time is 0.
local function read_entry(entry)
  if string.byte(entry, -17) == 32 then
    return sub(entry, 1, -18), tonumber(sub(entry, -16)) or 0
  end
  return entry, 1
end

-- The tasks of `count` entries of a lane, after the first `skipped`, and the time of each in microseconds.
-- Of a sorted lane, it gives only those that are due by `time`.
local function peek(lane, count, time, skipped)
  local names, times, from = {}, {}, skipped or 0
  if count < 1 then
    return names, times
  elseif is_list(lane) then
    names = call('LRANGE', lane_key(lane), from, from + count - 1)
    for i = 1, #names do
      names[i], times[i] = read_entry(names[i])
    end
  else
    local scored = call('ZRANGEBYSCORE', lane_key(lane), '-inf', time, 'WITHSCORES', 'LIMIT', from, count)
    for i = 1, #scored / 2 do
      names[i], times[i] = scored[2 * i - 1], micros(scored[2 * i])
    end
  end
  return names, times
end

-- A lease's name is its claim's token and the lane that the tasks came from.
local function lease_token(lease)
  return sub(lease, 1, TOKEN_SIZE)
end

-- The lane that holds a lease: that of the same graph and queue as its tasks' lane.
local function lease_lane(lease)
  return LANE_LEASES .. sub(lease, TOKEN_SIZE + 2)
end

-- The milliseconds until a lane is due. A list always is, even if the server's clock has gone back.
local function wait_for(lane, due)
  return is_list(lane) and 0 or math.max(0, math.ceil(due - now))
end

-- For each lane of a directory that is not paused: its name, the wait until it is due, and its time in microseconds.
local function list_lanes(key, queues)
  local scored, lanes, n = call('ZRANGE', key, '0', '-1', 'WITHSCORES'), {}, 0
  for i = 1, #scored, 2 do
    local lane, due = scored[i], tonumber(scored[i + 1])
    if not is_paused(lane, queues) then
      lanes[n + 1], lanes[n + 2], lanes[n + 3], n = lane, wait_for(lane, due), micros(due), n + 3
    end
  end
  return lanes
end
