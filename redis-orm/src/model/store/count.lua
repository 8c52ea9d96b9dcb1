-- Counts a shard's records.
--
-- KEYS   the shard's schema key
-- ARGV   the layout
-- Reply  {living records, expired records that are not swept yet}

-- include model/store/lib/expiry.lua

local shard, differs = open_shard(KEYS[1], ARGV[1])
if differs then return shard.layout end

local living = count_living(shard)
return { math.max(living, 0), call('HLEN', shard.memos) - living }
