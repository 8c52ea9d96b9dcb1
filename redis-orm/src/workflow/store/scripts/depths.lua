-- Gives each lane of a partition that is not empty, with its length.
-- ARGV: layout.

-- include workflow/store/lib/lanes.lua

local depths = {}
for i, lane in ipairs(call('ZRANGE', directory, '0', '-1')) do
  depths[i] = { lane, call(is_list(lane) and 'LLEN' or 'ZCARD', lane_key(lane)) }
end
return depths
