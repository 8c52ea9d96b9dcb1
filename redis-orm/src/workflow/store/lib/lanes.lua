-- Reading lanes, which hold the names of tasks. A lane's name is a letter for its kind, a graph's
-- fingerprint and a queue. Ready tasks and those that must run alone are in lists. Delayed tasks, leases
-- and runs that expire are in sets that are sorted by time.

-- include workflow/store/lib/partition.lua

-- Lists the lanes that are not empty, each with the time that it is next due.
local directory = stem .. ':lanes'

-- Holds the names of each lease's tasks.
local claims = stem .. ':claims'

local function lane_key(lane)
  return stem .. ':lane:' .. lane
end

local function is_list(lane)
  local kind = sub(lane, 1, 1)
  return kind == LANE_READY or kind == LANE_ALONE
end

-- The first `count` names in a lane. Of a sorted lane, it gives only those that are due by `time`.
local function peek(lane, count, time)
  if is_list(lane) then
    return call('LRANGE', lane_key(lane), '0', count - 1)
  end
  return call('ZRANGEBYSCORE', lane_key(lane), '-inf', time, 'LIMIT', 0, count)
end

-- A lease's name is its claim's token and the lane that the tasks came from.
local function lease_token(lease)
  return sub(lease, 1, TOKEN_SIZE)
end

-- The lane that holds a lease: that of the same graph and queue as its tasks' lane.
local function lease_lane(lease)
  return LANE_LEASES .. sub(lease, TOKEN_SIZE + 2)
end

-- Each lane that is not empty, and the milliseconds until it is due.
local function list_lanes()
  local lanes = call('ZRANGE', directory, '0', '-1', 'WITHSCORES')
  for i = 2, #lanes, 2 do
    lanes[i] = math.max(0, math.ceil(lanes[i] - now))
  end
  return lanes
end
