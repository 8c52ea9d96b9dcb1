-- Gives each lane of a partition that is not empty, with its length.
-- ARGV: layout.
-- luacheck: read globals call directory lane_key is_list

local depths = {}
for i, lane in ipairs(call('ZRANGE', directory, '0', '-1')) do
  depths[i] = { lane, call(is_list(lane) and 'LLEN' or 'ZCARD', lane_key(lane)) }
end
return depths
