-- One shard of a table: its keys, its records' index members, and their expiry.
-- docs/storage/models.md describes the format.
-- luacheck: read globals CLUSTER

local call, find, sub = redis.call, string.find, string.sub
local PRIMARY, LABEL = '@order', 6
-- How far, in milliseconds, a key's own deadline may be from the one it was given. Moving a slot shifts it.
local DRIFT = 1000
local clock

-- The server's time in milliseconds, read once.
local function now()
  if not clock then
    local time = call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end

local function digits(number)
  return string.format('%.0f', number)
end

-- `t.ends` is set while any record has a deadline, and `t.mixed` once any writer has lacked an index.
-- Also gives whether the table is stored in another layout than `layout`.
local function open(schema, layout)
  local stem = sub(schema, 1, -7)
  local meta = call('HMGET', schema, 'layout', 'fits', 'ends', 'mixed')
  return {
    schema = schema, index = stem .. 'index', memos = stem .. 'memos', stem = stem,
    layout = meta[1], fits = meta[2], ends = meta[3], mixed = meta[4],
  }, meta[1] and meta[1] ~= layout
end

local function id_of(member)
  return sub(member, find(member, '\1', LABEL, true) + 1)
end

-- What follows the entry in each of a record's index members.
local function tail_of(memo, id)
  return sub(memo, LABEL + 2, find(memo, '\1', 2, true)) .. id
end

-- Whether any record waits to be indexed under `label`, with a mark that starts with `mark`.
local function is_marked(t, label, mark)
  return call('ZLEXCOUNT', t.index, '[' .. label .. mark, '(' .. label .. '@') > 0
end

-- The index members that a memo stands for.
local function members(memo, id)
  local tail = tail_of(memo, id)
  local list = { PRIMARY .. tail }
  for entry in string.gmatch(sub(memo, (find(memo, '\1', 2, true))), '[^\1]+') do list[#list + 1] = entry .. tail end
  return list
end

-- Runs a variadic command in pieces that `unpack` can take.
local function call_with(command, key, list)
  local size = #list
  for from = 1, size, 4000 do
    call(command, key, unpack(list, from, size - from < 4000 and size or from + 3999))
  end
end

local function is_expired(t, id)
  local deadline = t.ends and call('ZSCORE', t.stem .. 'deadlines', id)
  return deadline and tonumber(deadline) < now()
end

-- Removes every trace of a record, and gives the number of its index members.
local function purge(t, id)
  local memo = call('HGET', t.memos, id)
  local list = memo and members(memo, id) or {}
  call_with('ZREM', t.index, list)
  call('HDEL', t.memos, id)
  call('ZREM', t.stem .. 'deadlines', id)
  call('UNLINK', t.stem .. 'r:' .. id)
  t.unsettled = true
  return #list
end

-- Whether every record has expired. Some of the table's keys may then be gone, and others not yet.
local function is_over(t)
  return t.ends and t.ends ~= 'never' and tonumber(t.ends) < now()
end

-- Purges up to `most` expired records. Gives their number, and whether more may be left.
local function sweep(t, most)
  if not t.ends then return 0, false end
  if is_over(t) then
    local count = call('HLEN', t.memos)
    call('UNLINK', t.index, t.memos, t.stem .. 'deadlines')
    t.unsettled = true
    return count, false
  end
  local ids = call('ZRANGE', t.stem .. 'deadlines', '-inf', '(' .. digits(now()), 'BYSCORE', 'LIMIT', 0, most)
  local work = 0
  for count, id in ipairs(ids) do
    work = work + purge(t, id)
    if work > 1500 then return count, true end
  end
  return #ids, #ids == most
end

local function set_deadline(t, id, deadline)
  deadline = digits(deadline)
  call('ZADD', t.stem .. 'deadlines', deadline, id)
  call('PEXPIREAT', t.stem .. 'r:' .. id, deadline)
  t.unsettled = true
end

-- Lists the table in its namespace's directory until `ends`, or no longer if that is nil.
-- On a cluster the directory of the root is in another slot, and the client writes it.
local function list_table(t, ends)
  local head, name = string.match(t.stem, '^([^}]*}:m):([^:]*):$')
  if not head then
    head, name = string.match(t.stem, '^([^{]*{m):([^:}]*)}:$')
    if CLUSTER or not head then return end
    head = head .. '}'
  end
  local directory = head .. ':tables'
  call('ZADD', directory, ends or 0, name)
  call('ZREMRANGEBYSCORE', directory, '-inf', digits(now()))
  local last = tonumber(call('ZRANGE', directory, -1, -1, 'WITHSCORES')[2] or 'inf')
  if last == math.huge then call('PERSIST', directory) else call('PEXPIREAT', directory, digits(last)) end
end

-- When the schema key goes, given the last deadline: after the other keys, however they drift, and seldom anew.
local function schema_end(last)
  return digits((math.floor(last / DRIFT) + 2) * DRIFT)
end

-- Ends a script that changed the table: its own keys last as long as its last record.
local function settle(t)
  local deadlines = t.stem .. 'deadlines'
  local records, timed = call('HLEN', t.memos), call('ZCARD', deadlines)
  local last = timed > 0 and timed >= records and tonumber(call('ZRANGE', deadlines, -1, -1, 'WITHSCORES')[2])
  local keys, before = { t.index, t.memos, deadlines }, tonumber(t.ends)
  if records == 0 or (last and last < now()) then
    call('HDEL', t.schema, 'ends')
    call('UNLINK', unpack(keys))
    if call('HEXISTS', t.schema, 'kept') == 0 then
      call('UNLINK', t.schema)
      list_table(t, nil)
    end
  elseif last then
    call('HSET', t.schema, 'ends', digits(last))
    -- A key is dropped at once if its deadline is the present millisecond, and a record may outlive that.
    for _, key in ipairs(keys) do call('PEXPIREAT', key, digits(math.max(last, now() + 20))) end
    local ends = schema_end(last)
    if not (before and schema_end(before) == ends) and call('HEXISTS', t.schema, 'kept') == 0 then
      call('PEXPIREAT', t.schema, ends)
      list_table(t, ends)
    end
  else
    if before then
      keys[4] = t.schema
      for _, key in ipairs(keys) do call('PERSIST', key) end
      list_table(t, 'inf')
    end
    if timed > 0 and t.ends ~= 'never' then
      call('HSET', t.schema, 'ends', 'never')
    elseif timed == 0 and t.ends then
      call('HDEL', t.schema, 'ends')
    end
  end
end

local function living(t)
  if is_over(t) then return 0 end
  local expired = t.ends and call('ZCOUNT', t.stem .. 'deadlines', '-inf', '(' .. digits(now())) or 0
  return call('HLEN', t.memos) - expired
end
