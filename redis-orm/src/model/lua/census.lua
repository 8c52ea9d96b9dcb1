-- Counts a shard's records.
--
-- KEYS[1]  the schema key
-- ARGV[1]  layout
--
-- Gives the stored layout if it differs; else {living records, expired ones that await a sweep}.
-- luacheck: read globals call open living

local t = open(KEYS[1])
if t.layout and t.layout ~= ARGV[1] then return t.layout end
local count = living(t)
return { math.max(count, 0), call('HLEN', t.memos) - count }
