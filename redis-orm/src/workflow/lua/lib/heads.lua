-- Taking from the heads of lanes.
-- luacheck: read globals call sub now directory lane_key is_list
-- luacheck: globals touched

-- The first names of a lane; of a sorted one, those due by `time`.
local function peek(lane, count, time)
  if is_list(lane) then
    return call('LRANGE', lane_key(lane), '0', count - 1)
  end
  return call('ZRANGEBYSCORE', lane_key(lane), '-inf', time, 'LIMIT', 0, count)
end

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

-- A lease's name is its claim's token and the lane that the tasks came from.
local function lease_lane(lease)
  return 'h' .. sub(lease, 14)
end

-- Each lane that is not empty, and the milliseconds until it is due.
local function survey()
  local lanes = call('ZRANGE', directory, '0', '-1', 'WITHSCORES')
  for i = 2, #lanes, 2 do
    lanes[i] = math.max(0, math.ceil(lanes[i] - now))
  end
  return lanes
end
