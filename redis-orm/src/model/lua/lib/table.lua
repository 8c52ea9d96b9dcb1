-- One shard of a table: its keys, its records' index members, and their expiry.
-- docs/storage/models.md describes the format.

local call, find, sub = redis.call, string.find, string.sub
local PRIMARY, LABEL = '@order', 6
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
local function open(schema)
  local stem = sub(schema, 1, -7)
  local meta = call('HMGET', schema, 'layout', 'fits', 'ends', 'mixed')
  return {
    schema = schema, index = stem .. 'index', memos = stem .. 'memos', stem = stem,
    layout = meta[1], fits = meta[2], ends = meta[3], mixed = meta[4],
  }
end

local function id_of(member)
  return sub(member, find(member, '\1', LABEL, true) + 1)
end

-- Appends to `list` the index members that a memo stands for, each after `score` if there is one.
local function members(list, memo, id, score)
  local size, stop = #list, find(memo, '\1', 2, true)
  local tail, entry = sub(memo, LABEL + 2, stop) .. id, PRIMARY
  while true do
    if score then
      size = size + 1
      list[size] = score
    end
    size = size + 1
    list[size] = entry .. tail
    local start = stop + 1
    stop = find(memo, '\1', start, true)
    if not stop then return list end
    entry = sub(memo, start, stop - 1)
  end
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
  local list = memo and members({}, memo, id) or {}
  call_with('ZREM', t.index, list)
  call('HDEL', t.memos, id)
  call('ZREM', t.stem .. 'deadlines', id)
  call('UNLINK', t.stem .. 'r:' .. id)
  t.unsettled = true
  return #list
end

-- Purges up to `most` expired records. Gives their number, and whether more may be left.
local function sweep(t, most)
  if not t.ends then return 0, false end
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

-- Ends a script that changed the table: its own keys last exactly as long as its last record.
local function settle(t)
  local deadlines = t.stem .. 'deadlines'
  local records, timed = call('HLEN', t.memos), call('ZCARD', deadlines)
  local last = timed > 0 and timed >= records and tonumber(call('ZRANGE', deadlines, -1, -1, 'WITHSCORES')[2])
  local keys = { t.index, t.memos, deadlines }
  if (last or records == 0) and call('HEXISTS', t.schema, 'kept') == 0 then keys[4] = t.schema end
  if records == 0 or (last and last < now()) then
    call('HDEL', t.schema, 'ends')
    call('UNLINK', unpack(keys))
  elseif last then
    call('HSET', t.schema, 'ends', digits(last))
    -- A key is dropped at once if its deadline is the present millisecond, and a record may outlive that.
    for _, key in ipairs(keys) do call('PEXPIREAT', key, digits(math.max(last, now() + 20))) end
  else
    if t.ends and t.ends ~= 'never' then
      keys[4] = t.schema
      for _, key in ipairs(keys) do call('PERSIST', key) end
    end
    if timed > 0 and t.ends ~= 'never' then
      call('HSET', t.schema, 'ends', 'never')
    elseif timed == 0 and t.ends then
      call('HDEL', t.schema, 'ends')
    end
  end
end

local function living(t)
  local expired = t.ends and call('ZCOUNT', t.stem .. 'deadlines', '-inf', '(' .. digits(now())) or 0
  return call('HLEN', t.memos) - expired
end
