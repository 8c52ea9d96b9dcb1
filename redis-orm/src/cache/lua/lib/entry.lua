-- What every script on one entry starts with. An entry is a string, one element of a list's hash,
-- or a whole list, whose state is in the hash's LIST field.
--
-- KEYS: the string or hash; the entry's intents; for an element, the intents of its whole list.
-- ARGV: the caller's token; the field, if there is one; how long leases and intents last, and values, in ms.
--
-- Only the holder of an entry's lease stores a value, and whatever may change the origin's row
-- removes the lease. Intents, which writers leave, keep readers from taking a new one.
-- luacheck: read globals is_above

local key, intents, list_intents = KEYS[1], KEYS[2], KEYS[3]
local token, field, lease_ms = ARGV[1], ARGV[2], tonumber(ARGV[3])

local LIST, TOP = '{list}', '{top}'
local LEASE, HOLE, COMPLETE = '1l', '1h', '1c'
-- The lifetime of a hash that so far holds only a lease. Its first value shortens it.
local NEW_HASH_MS = tonumber(ARGV[4]) > 86400000 and ARGV[4] or '86400000'

local is_element = list_intents ~= nil
local is_list = field == LIST
local in_hash = is_element or is_list

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- What is stored under `name`, or false. A key of the wrong type is removed.
local function read(name)
  local content
  if in_hash then content = redis.pcall('HGET', key, name) else content = redis.pcall('GET', key) end
  if type(content) ~= 'table' then return content end
  redis.call('UNLINK', key)
  return false
end

local function is(kind, content)
  return content and string.sub(content, 1, #kind) == kind
end

local function holds_lease()
  return is(LEASE .. token, read(field))
end

local function take_lease()
  local lease = LEASE .. token .. (now + lease_ms)
  if in_hash then
    redis.call('HSET', key, field, lease)
    redis.call('PEXPIRE', key, NEW_HASH_MS, 'NX')
  else
    redis.call('SET', key, lease, 'PX', lease_ms)
  end
end

-- Keeps TOP at or above every number that names an element of a complete list.
local function raise_top()
  if string.find(field, '^%d+$') and is_above(field, read(TOP) or '') then
    redis.call('HSET', key, TOP, field)
  end
end

-- Removes the value and the lease. In a complete list a missing element means "no such row", so
-- a hole is left there. A list that is being loaded loses its lease too.
local function drop()
  if not is_element then
    redis.call('UNLINK', key)
  elseif is(COMPLETE, read(LIST)) then
    redis.call('HSET', key, field, HOLE)
    raise_top()
  else
    redis.call('HDEL', key, field, LIST)
  end
end

local function is_being_written()
  return redis.call('ZCOUNT', intents, now, '+inf') > 0
end
