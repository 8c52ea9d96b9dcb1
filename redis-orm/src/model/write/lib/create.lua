-- The straight pass for the commonest call: creates with no lifetime, none of which collides with anything.

-- include model/store/lib/shard.lua

-- Applies the call's only section and gives true, or changes nothing and leaves the call to the full checks.
local function create_plainly()
  local layout, signature, _, expires, allows_eviction, count, relations = cmsgpack.unpack(ARGV[2])
  if expires or allows_eviction or relations then return false end
  local shard = open_shard(KEYS[1], layout, NOW)
  if shard.fits ~= signature or shard.ends or shard.watched then return false end

  local index, records, ids, keys, memos, members, seen = shard.index, shard.records, {}, {}, {}, {}, {}
  for n = 1, count do
    local kind, id, memo, unique_entries, _, _, own_members = unpack(ARGV, 7 * n - 3, 7 * n + 3)
    if kind ~= CREATE or seen[id] or #memo > WIDE_MEMO then return false end
    local start = 1
    while start < #unique_entries do
      local stop = find(unique_entries, SEPARATOR, start, true) or #unique_entries + 1
      local entry = sub(unique_entries, start, stop - 1)
      if seen[entry] or call('ZLEXCOUNT', index, '[' .. entry, '(' .. entry .. PAST_VALUES) > 0 then return false end
      seen[entry], start = true, stop + 1
    end
    seen[id], ids[n], keys[n], members[n] = true, id, records .. id, own_members
    memos[2 * n - 1], memos[2 * n] = id, memo
  end
  if call('EXISTS', unpack(keys)) > 0 then return false end
  local old_memos = call('HMGET', shard.memos, unpack(ids))
  for n = 1, count do
    if old_memos[n] then return false end
  end

  call('ZADD', index, cmsgpack.unpack(count == 1 and members[1] or table.concat(members)))
  for n = 1, count do call('HSET', keys[n], cmsgpack.unpack(ARGV[7 * n + 1])) end
  call('HSET', shard.memos, unpack(memos))
  return true
end
