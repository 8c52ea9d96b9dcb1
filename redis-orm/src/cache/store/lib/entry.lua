-- An entry is a string, one element of a list's hash, or a whole list, whose state is in the LIST field.
--
-- An entry's KEYS are the string or hash; the entry's intents; and for an element, those of its list.
-- Its field is '' for a string, and for the one element whose name is empty. All times are in milliseconds.

-- include cache/store/lib/text.lua

local function entry_at(keys, field)
  local key, intents, list_intents = unpack(keys)
  local is_element = list_intents ~= nil
  return {
    key = key,
    field = field,
    intents = intents,
    list_intents = list_intents,
    is_element = is_element,
    in_hash = is_element or field == LIST,
  }
end

-- Runs the first command of a script on one of its keys. A key of the wrong type is removed, so
-- that no later command can fail halfway through the script. A cache can do without any of them.
local function call_first(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if string.find(reply.err, 'WRONGTYPE') then redis.call('UNLINK', key) end
  return redis.call(command, key, ...)
end

-- What the entry's string holds, or its hash holds under `field`; or false.
local function read(entry, field)
  if entry.in_hash then return call_first('HGET', entry.key, field) end
  return call_first('GET', entry.key)
end

local function is_list_complete(entry)
  return starts_with(read(entry, LIST), COMPLETE)
end

-- Whether the element's list is complete, or is being loaded around the writes to its elements. A loader that
-- would overwrite them, as that of 0.1 does, stores no TOP until it ends.
local function is_in_list(entry)
  local mark = read(entry, LIST)
  return starts_with(mark, COMPLETE) or (starts_with(mark, LEASE) and read(entry, TOP))
end

-- The fields of a hash all share one deadline, which must never move later.
local function shorten_lifetime(entry, ttl_ms)
  redis.call('PEXPIRE', entry.key, ttl_ms, 'LT')
end

-- Keeps TOP at or above every number that names an element of a list.
local function raise_top(entry)
  if string.find(entry.field, '^%d+$') and is_above(entry.field, read(entry, TOP) or '') then
    redis.call('HSET', entry.key, TOP, entry.field)
  end
end

-- Removes the value and the lease. In a list a missing element means "no such row", so a hole is
-- left there. A loader that would overwrite the hole loses its lease.
local function drop(entry)
  if not entry.is_element then
    redis.call('UNLINK', entry.key)
  elseif is_in_list(entry) then
    redis.call('HSET', entry.key, entry.field, HOLE)
    raise_top(entry)
  else
    redis.call('HDEL', entry.key, entry.field, LIST)
  end
end
