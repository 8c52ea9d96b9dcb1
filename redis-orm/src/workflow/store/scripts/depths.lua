-- Measures the lanes of a partition, from their lengths alone.
-- ARGV: layout. Gives the time, and the time up to which entries of lists may be left over. Then for each lane
-- it gives its name, its length, how many entries are due, and the time of the first. Times are in microseconds.

-- include workflow/store/lib/lanes.lua

local scored, depths = call('ZRANGE', directory, '0', '-1', 'WITHSCORES'), {}
for i = 2, #scored, 2 do
  local lane = scored[i - 1]
  local length = call(is_list(lane) and 'LLEN' or 'ZCARD', lane_key(lane))
  local due = is_list(lane) and length or call('ZCOUNT', lane_key(lane), '-inf', now)
  depths[i / 2] = { lane, length, due, micros(scored[i]) }
end
return { micros(now), math.max(1, micros(leftovers)), depths }
