-- Loading a list while its elements are being written.
--
-- From the moment that the list's lease is taken, each write leaves something in its element's field: a lease, a
-- hole or the new row. The loader stores only the elements whose fields are empty, so it undoes no write.

-- include cache/store/lib/lease.lua
-- include cache/store/lib/intents.lua

-- With more writes than this under way, a list is not loaded.
local MOST_WRITES = 100

-- The fields of the list's elements that have intents, or nil if they are too many.
local function elements_being_written(entry, now, token_length)
  local fields = redis.call('ZRANGE', entry.intents, now, '+inf', 'BYSCORE', 'LIMIT', 0, MOST_WRITES + 1)
  for at, intent in ipairs(fields) do fields[at] = string.sub(intent, token_length + 1) end
  return #fields <= MOST_WRITES and fields or nil
end

-- Empties the list's hash, so that it keeps no element that the origin has lost. Writers keep their leases.
local function start_list(entry, being_written)
  local fields = { TOP, '0' }
  for _, field in ipairs(being_written) do
    local content = read(entry, field)
    fields[#fields + 1] = field
    fields[#fields + 1] = starts_with(content, LEASE) and content or HOLE
  end
  redis.call('UNLINK', entry.key)
  redis.call('HSET', entry.key, unpack(fields))
end

-- Stores the loaded elements that no write has touched. They are fields and contents by turns, from `loaded[first]`.
local function add_elements(entry, loaded, first)
  local fields, untouched = {}, {}
  for at = first, #loaded, 2 do fields[#fields + 1] = loaded[at] end
  for number, stored in ipairs(redis.call('HMGET', entry.key, unpack(fields))) do
    local field, content = fields[number], loaded[first + 2 * number - 1]
    if not stored or (field == TOP and is_above(content, stored)) then
      untouched[#untouched + 1] = field
      untouched[#untouched + 1] = content
    end
  end
  if #untouched > 0 then redis.call('HSET', entry.key, unpack(untouched)) end
end
