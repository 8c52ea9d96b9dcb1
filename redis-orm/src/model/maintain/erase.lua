-- Deletes records with their index members, in a table of any layout of this format.
--
-- KEYS   the shard's schema key
-- ARGV   a layout, which is ignored; 1 if a shard that is left empty loses even a registry that is `kept`; ids
-- Reply  {the number of ids that it got through, the number of keys removed}

-- include model/store/lib/expiry.lua

local function count_own_keys(shard)
  local keys = { shard.schema, shard.index, shard.memos, shard.deadlines, (directory_of(shard)) }
  return call('EXISTS', unpack(keys))
end

local drops_registry, first_id = ARGV[2] == '1', 3

-- One of the shard's own keys that was overwritten with another type would fail every call.
local stem = sub(KEYS[1], 1, -#SCHEMA_KEY - 1)
for name, kind in pairs({ [SCHEMA_KEY] = 'hash', [MEMOS_KEY] = 'hash', [INDEX_KEY] = 'zset', [DEADLINES_KEY] = 'zset' }) do
  if call('TYPE', stem .. name).ok ~= kind then call('UNLINK', stem .. name) end
end

local shard = open_shard(KEYS[1], nil, NOW)
if shard.layout and not find(shard.layout, '^' .. FORMAT .. ' ') then return shard.layout end

local done, removed, work = 0, count_own_keys(shard), 0
while first_id + done <= #ARGV and work <= SCRIPT_WORK do
  local id = ARGV[first_id + done]
  if has_key(shard, id) then removed = removed + 1 end
  done, work = done + 1, work + remove_record(shard, id) + 3
end
if drops_registry and count_living(shard) <= 0 then
  call('HDEL', shard.schema, 'kept')
  drop_keys(shard)
else
  close_shard(shard)
end
return { done, math.max(removed - count_own_keys(shard), 0) }
