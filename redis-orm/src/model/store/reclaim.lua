-- Removes the index entries of records that a read found missing, if the server has evicted them.
-- What exceeds one script's work is left for a later read.
--
-- KEYS   the shard's schema key
-- ARGV   the layout; ids
-- Reply  {}

-- include model/store/lib/expiry.lua

local layout, first_id = ARGV[1], 2

local shard, differs = open_shard(KEYS[1], layout)
if differs then return shard.layout end

local work = 0
for at = first_id, may_have_evicted(shard) and #ARGV or 0 do
  local id = ARGV[at]
  if call('HEXISTS', shard.memos, id) == 1 and not has_key(shard, id) then work = work + remove_record(shard, id) end
  if work > SCRIPT_WORK then break end
end
close_shard(shard)
return with_listing(shard, {})
