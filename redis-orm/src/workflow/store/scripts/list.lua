-- Counts and lists the runs in some indexes, newest first.
-- ARGV: layout, the lowest and highest ids as range bounds, how many ids to give from each, the indexes.
-- Gives 1 if expired runs are waiting to be reclaimed, each index's count, and the ids run together.

-- include workflow/store/lib/partition.lua

local counts, ids = {}, {}
for i = 5, #ARGV do
  local key = stem .. ':runs:' .. ARGV[i]
  counts[i - 4] = call('ZLEXCOUNT', key, ARGV[2], ARGV[3])
  ids[i - 4] = table.concat(call('ZREVRANGEBYLEX', key, ARGV[3], ARGV[2], 'LIMIT', '0', ARGV[4]))
end
local expired = call('ZRANGEBYSCORE', stem .. ':lane:' .. LANE_EXPIRY, '-inf', now, 'LIMIT', '0', '1')
return { #expired, counts, table.concat(ids) }
