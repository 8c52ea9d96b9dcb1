-- Deadlines, removing records, and the lifetime of the shard's own keys.

-- include model/store/lib/memo.lua
-- include model/store/lib/directory.lua
-- include common/lib/watched.lua

-- How far, in milliseconds, a key's own deadline may be from the one it was given. Moving a slot shifts it.
local DRIFT = 1000

-- The most expired records that one script sweeps.
local SWEEP_SIZE = 200

local function is_expired(shard, id)
  local deadline = shard.ends and call('ZSCORE', shard.deadlines, id)
  return deadline and tonumber(deadline) < shard.now
end

-- Whether a record's key may be gone before its deadline.
local function may_have_evicted(shard)
  return shard.evictable and shard.ends
end

-- Whether every record has expired. Some of the shard's keys may then be gone, and others not yet.
local function have_all_expired(shard)
  return shard.ends and shard.ends ~= 'never' and tonumber(shard.ends) < shard.now
end

local function count_living(shard)
  if have_all_expired(shard) then return 0 end
  local expired = shard.ends and call('ZCOUNT', shard.deadlines, '-inf', '(' .. digits(shard.now)) or 0
  return call('HLEN', shard.memos) - expired
end

local function set_deadline(shard, id, deadline)
  deadline = digits(deadline)
  call('ZADD', shard.deadlines, deadline, id)
  call('PEXPIREAT', shard.records .. id, deadline)
  shard.changed, shard.timed = true, true
end

-- Removes every trace of a record, and gives the work that it took. A caller that has read the `memo` passes it.
-- Removing one that `has_expired` changes nothing that a reader sees.
local function remove_record(shard, id, memo, has_expired)
  if not has_expired then note_change(shard) end
  memo = memo or call('HGET', shard.memos, id)
  local members = memo and members_of(memo, id) or {}
  call_in_pieces('ZREM', shard.index, members)
  call('HDEL', shard.memos, id)
  call('ZREM', shard.deadlines, id)
  call('UNLINK', shard.records .. id)
  shard.changed = true
  return memo and #members + #memo / BYTES_PER_WORK or 1
end

-- Removes up to `most` expired records. It gives their number, and whether more may be left.
local function sweep(shard, most)
  if not shard.ends then return 0, false end
  if have_all_expired(shard) then
    local count = call('HLEN', shard.memos)
    call('UNLINK', shard.index, shard.memos, shard.deadlines)
    shard.changed = true
    return count, false
  end
  local ids = call('ZRANGE', shard.deadlines, '-inf', '(' .. digits(shard.now), 'BYSCORE', 'LIMIT', 0, most)
  local work = 0
  for count, id in ipairs(ids) do
    work = work + remove_record(shard, id, nil, true)
    if work > SCRIPT_WORK then return count, true end
  end
  return #ids, #ids == most
end

-- Removes the keys of a shard that has no living record. A schema key that is `kept` stays.
local function drop_keys(shard)
  call('HDEL', shard.schema, 'ends', 'evictable', 'wide')
  call('UNLINK', shard.index, shard.memos, shard.deadlines)
  if call('HEXISTS', shard.schema, 'kept') == 0 then
    call('UNLINK', shard.schema)
    list_table(shard, nil)
  end
end

-- Ends a script that may have changed the shard: its own keys last as long as its last record.
-- Where records may be evicted, those keys get no lifetime, since the server could then evict them too.
local function close_shard(shard)
  if not shard.changed then return end

  -- Makes the shard's keys expire with its `last` deadline.
  local function expire_keys(last)
    call('HSET', shard.schema, 'ends', digits(last))
    -- Redis drops a key at once if its deadline is the present millisecond, and a record may outlive that.
    local deadline = digits(math.max(last, shard.now + 20))
    for _, key in ipairs({ shard.index, shard.memos, shard.deadlines }) do call('PEXPIREAT', key, deadline) end
    -- The schema key goes after the others, however they drift. Its deadline is rounded, so it seldom moves.
    local period, before = math.floor(last / DRIFT), tonumber(shard.ends)
    if not (before and math.floor(before / DRIFT) == period) and call('HEXISTS', shard.schema, 'kept') == 0 then
      local ends = digits((period + 2) * DRIFT)
      call('PEXPIREAT', shard.schema, ends)
      list_table(shard, ends)
    end
  end

  -- Makes the shard's keys last for good.
  local function persist_keys(has_deadlines)
    if tonumber(shard.ends) then
      for _, key in ipairs({ shard.index, shard.memos, shard.deadlines, shard.schema }) do call('PERSIST', key) end
      list_table(shard, 'inf')
    end
    if has_deadlines and shard.ends ~= 'never' then
      call('HSET', shard.schema, 'ends', 'never')
    elseif shard.ends and not has_deadlines then
      call('HDEL', shard.schema, 'ends')
    end
  end

  local records = call('HLEN', shard.memos)
  local timed = (shard.ends or shard.timed) and call('ZCARD', shard.deadlines) or 0
  local last = timed > 0 and timed >= records and tonumber(call('ZRANGE', shard.deadlines, -1, -1, 'WITHSCORES')[2])
  if records == 0 or (last and last < shard.now) then
    drop_keys(shard)
  elseif last and not shard.evictable then
    expire_keys(last)
  else
    persist_keys(timed > 0)
  end
end

-- Notes, for every program, that the server may evict the shard's records.
local function allow_eviction(shard)
  if shard.evictable then return end
  call('HSET', shard.schema, 'evictable', 1)
  shard.evictable = true
end
