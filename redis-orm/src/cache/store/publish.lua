-- Ends a load or a write, and stores its value if the caller still holds the lease.
--
-- KEYS  an entry's
-- ARGV  its field; the caller's token; '1' from a writer; the content; its lifetime;
--       then, for a list, the field and the content of each element

-- include cache/store/lib/lease.lua
-- include cache/store/lib/intents.lua

local field, token, from_writer, content, ttl_ms = unpack(ARGV, 1, 5)
local FIRST_ELEMENT = 6
local entry = entry_at(KEYS, field)

if from_writer == '1' then remove_intents(entry, token) end

if not holds_lease(entry, token) then
  -- What is there may have been loaded before the writer's commit.
  if from_writer == '1' then drop(entry) end
  return
end
if not entry.in_hash then
  redis.call('SET', entry.key, content, 'PX', ttl_ms)
  return
end

local in_complete_list = entry.is_element and is_list_complete(entry)
if in_complete_list and starts_with(content, ABSENT) then
  redis.call('HDEL', entry.key, field)
elseif ttl_ms == '0' then
  drop(entry)
else
  if in_complete_list then raise_top(entry) end
  store_fields(entry, ttl_ms, field, content, unpack(ARGV, FIRST_ELEMENT))
end
