-- Removes the index entries of some expired records.
--
-- KEYS   the shard's schema key
-- ARGV   the layout
-- Reply  {the number of those records, 1 if more may be left}

-- include model/store/lib/expiry.lua

local shard, differs = open_shard(KEYS[1], ARGV[1])
if differs then return shard.layout end

local swept, more = sweep(shard, SWEEP_SIZE)
close_shard(shard)
return with_listing(shard, { swept, more and 1 or 0 })
