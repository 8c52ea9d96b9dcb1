-- Deletes records with their index members, in a table of any layout of this format.
--
-- KEYS   the shard's schema key
-- ARGV   a layout, which is ignored; 1 if a shard that is left empty loses even a registry that is `kept`;
--        1 to spare the records that have referrers; ids
-- Reply  {the number of ids that it got through, the number of keys removed, the number of records spared}

-- include model/write/lib/referrers.lua

local function count_own_keys(shard)
  local keys = { shard.schema, shard.index, shard.memos, shard.deadlines, (directory_of(shard)) }
  return call('EXISTS', unpack(keys))
end

local drops_registry, spares_targets, first_id = ARGV[2] == '1', ARGV[3] == '1', 4

-- One of the shard's own keys that was overwritten with another type would fail every call.
local stem = sub(KEYS[1], 1, -#SCHEMA_KEY - 1)
for name, kind in pairs({ [SCHEMA_KEY] = 'hash', [MEMOS_KEY] = 'hash', [INDEX_KEY] = 'zset', [DEADLINES_KEY] = 'zset' }) do
  if call('TYPE', stem .. name).ok ~= kind then call('UNLINK', stem .. name) end
end

local shard = open_shard(KEYS[1], nil, NOW)
if shard.layout and not find(shard.layout, '^' .. FORMAT .. ' ') then return shard.layout end

local finder = referrer_finder(NOW)
finder.adopt(shard)

-- A referrer that has expired counts, and is removed. A table whose own keys are damaged has none that count.
local function is_target(id)
  local could_look, found = pcall(finder.next_referrer, { shard = shard, id = id })
  local memo = could_look and found ~= nil and call('HGET', shard.memos, id)
  -- The caller comes back for it by way of the primary index.
  return memo and call('ZSCORE', shard.index, PRIMARY .. suffix_of(memo, id))
end

local done, spared, removed = 0, 0, count_own_keys(shard)
while first_id + done <= #ARGV and finder.work <= SCRIPT_WORK do
  local id = ARGV[first_id + done]
  if spares_targets and shard.referrers and is_target(id) then
    spared = spared + 1
  else
    if has_key(shard, id) then removed = removed + 1 end
    finder.work = finder.work + remove_record(shard, id)
  end
  done, finder.work = done + 1, finder.work + 3
end
finder.close()
if drops_registry and count_living(shard) <= 0 then
  call('HDEL', shard.schema, 'kept')
  drop_keys(shard)
else
  close_shard(shard)
end
return { done, math.max(removed - count_own_keys(shard), 0), spared }
