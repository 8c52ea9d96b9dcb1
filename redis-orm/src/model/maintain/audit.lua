-- Finds which of some items of the shard's own keys belong to no record.
--
-- KEYS   the shard's schema key
-- ARGV   the layout; whether the items are IDS or MEMBERS; 1 to remove those of no record; the items
-- Reply  the id in each item of no record

-- include model/store/lib/expiry.lua

local function is_stray_member(shard, member, id)
  local memo = call('HGET', shard.memos, id)
  if memo then
    local suffix = suffix_of(memo, id)
    local entry = sub(member, 1, -#suffix - 1)
    if entry .. suffix == member and (entry == PRIMARY or has_entry(memo, entry)) then return false end
  end
  return call('ZSCORE', shard.index, member)
end

-- A record whose key has expired or was evicted is no stray: a sweep or a read removes its entries.
local function is_stray_id(shard, id)
  if has_key(shard, id) then return false end
  local deadline = call('ZSCORE', shard.deadlines, id)
  if call('HEXISTS', shard.memos, id) == 0 then return deadline end
  return not (shard.ends and deadline and (shard.evictable or tonumber(deadline) < shard.now + DRIFT))
end

local layout, kind, removes, first_item = ARGV[1], ARGV[2], ARGV[3] == '1', 4

local shard, differs = open_shard(KEYS[1], layout, NOW)
if differs then return shard.layout end

local strays = {}
for at = first_item, #ARGV do
  local item = ARGV[at]
  if kind == MEMBERS then
    -- A stray member may be any bytes, so this does not use `id_of`.
    local id = sub(item, (find(item, SEPARATOR, 1, true) or 0) + 1)
    if is_stray_member(shard, item, id) then
      table.insert(strays, id)
      if removes then call('ZREM', shard.index, item) end
    end
  elseif is_stray_id(shard, item) then
    table.insert(strays, item)
    if removes then remove_record(shard, item) end
  end
end
close_shard(shard)
return with_listing(shard, strays)
