-- Reading lanes. A lane's name is a letter for its kind, a graph's fingerprint, a queue, and a colon and a
-- priority unless that is 0. Ready and suspect tasks are in lists, and all else is in sets that are sorted by time.

-- include workflow/store/lib/scopes.lua

-- Lists the lanes that are not empty, each with the time of its first entry.
local directory = stem .. ':lanes'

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

local function queue_of(lane)
  return string.match(lane, '^[^:]*', FINGERPRINT_SIZE + 2)
end

-- Whether a lane holds tasks of one of these queues.
local function is_paused(lane, queues)
  local kind = queues ~= '' and sub(lane, 1, 1)
  if not kind or #lane == 1 or kind == LANE_LEASES or kind == LANE_SCOPE_UPKEEP then
    return false
  end
  return string.find(queues, '/' .. queue_of(lane) .. '/', 1, true) ~= nil
end

local function micros(time)
  return math.floor(time * 1000 + 0.5)
end

-- An entry of a list is an attempt, when it became ready in microseconds, its task, and any values that it carries.
-- Only the first jobs of a new run carry theirs, and have the attempt 1. The others have 0, and are looked up.
-- Gives an entry's task and its time. One that is only a task is older than any other, but comes after the jobs that
-- a dispatch has just released, whose time counts as 0.
local function read_entry(entry)
  if (byte(entry) or 2) > 1 then
    return entry, 1
  end
  local _, time, name = unpack_bytes(ENTRY, entry)
  return name, time
end

-- The tasks of `count` entries of a lane, after the first `skipped`, the time of each in microseconds, and for a list
-- the entries themselves. Of a sorted lane, it gives only those that are due by `time`.
local function peek(lane, count, time, skipped)
  local names, times, from = {}, {}, skipped or 0
  if count > 0 and is_list(lane) then
    local entries = call('LRANGE', lane_key(lane), from, from + count - 1)
    for i = 1, #entries do
      names[i], times[i] = read_entry(entries[i])
    end
    return names, times, entries
  elseif count > 0 then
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
