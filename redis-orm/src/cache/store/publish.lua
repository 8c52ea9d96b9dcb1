-- Ends a load or a write, and stores its value if the caller still holds the lease.
--
-- KEYS  an entry's
-- ARGV  its field; the caller's token; '1' from a writer; the content; its lifetime; '1' if it is an absence;
--       then, for a list, the field and the content of each element

-- include cache/store/lib/list.lua

local field, token, from_writer, content, ttl_ms, is_absence = unpack(ARGV, 1, 6)
local FIRST_ELEMENT = 7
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

if field == LIST then
  add_elements(entry, ARGV, FIRST_ELEMENT)
elseif is_absence == '1' and is_list_complete(entry) then
  redis.call('HDEL', entry.key, field)
  return
elseif ttl_ms == '0' then
  drop(entry)
  return
elseif is_in_list(entry) then
  raise_top(entry)
end
redis.call('HSET', entry.key, field, content)
shorten_lifetime(entry, ttl_ms)
