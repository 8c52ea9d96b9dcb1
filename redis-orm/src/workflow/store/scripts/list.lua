-- Counts and lists the runs in some indexes.
-- ARGV: layout, the lowest and highest ids as range bounds, how many ids to give from each, 1 to give the oldest
--   and not the newest, the indexes.
-- Gives 1 if expired runs are waiting to be reclaimed, each index's count, and the ids run together.

-- include workflow/store/lib/partition.lua

local counts, ids, command, from, to = {}, {}, 'ZREVRANGEBYLEX', ARGV[3], ARGV[2]
if ARGV[5] == '1' then
  command, from, to = 'ZRANGEBYLEX', to, from
end
for i = 6, #ARGV do
  local key = runs_key(ARGV[i])
  counts[i - 5] = call('ZLEXCOUNT', key, ARGV[2], ARGV[3])
  ids[i - 5] = table.concat(call(command, key, from, to, 'LIMIT', '0', ARGV[4]))
end
local expired = call('ZRANGEBYSCORE', stem .. ':lane:' .. LANE_EXPIRY, '-inf', now, 'LIMIT', '0', '1')
return { #expired, counts, table.concat(ids) }
