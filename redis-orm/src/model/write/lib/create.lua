-- The straight pass for the commonest call: plain creates, none of which collides with anything stored.
-- The client has found that they do not collide with each other.

-- include model/store/lib/shard.lua

-- Applies the call's only section and gives true, or changes nothing and leaves the call to the full checks.
local function create_plainly()
  local head, _, packed_memos, packed_details, members = unpack(ARGV, 2, 6)
  local layout, signature = cmsgpack.unpack(head)
  local shard = open_shard(KEYS[1], layout, NOW)
  if shard.fits ~= signature or shard.ends or shard.watched then return false end

  local memos, details = { cmsgpack.unpack(packed_memos) }, { cmsgpack.unpack(packed_details) }
  local index, records, count = shard.index, shard.records, #memos / 2
  -- Copying a list makes a table of the right size at once, which is quicker than growing one.
  local ids, keys = { unpack(memos, 1, count) }, { unpack(memos, 1, count) }
  for n = 1, count do
    local id, unique_entries = memos[2 * n - 1], details[3 * n - 1]
    ids[n], keys[n] = id, records .. id
    for at = 1, #unique_entries do
      local entry = unique_entries[at]
      if call('ZLEXCOUNT', index, '[' .. entry, '(' .. entry .. PAST_VALUES) > 0 then return false end
    end
  end
  if call('EXISTS', unpack(keys)) > 0 then return false end
  local old_memos = call('HMGET', shard.memos, unpack(ids))
  for n = 1, count do
    if old_memos[n] then return false end
  end

  call('ZADD', index, cmsgpack.unpack(members))
  call('HSET', shard.memos, unpack(memos))
  for n = 1, count do call('HSET', keys[n], cmsgpack.unpack(ARGV[6 + n])) end
  return true
end
