-- Gives {a shard's living records, its expired ones that await a sweep}.
-- luacheck: read globals t call living

local count = living(t)
return { math.max(count, 0), call('HLEN', t.memos) - count }
