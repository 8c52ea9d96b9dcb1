-- Ends a load or a write, and stores its value if the caller still holds the lease.
--
-- KEYS  an entry's
-- ARGV  its field; the caller's token; '1' from a writer; the content; its lifetime; for an absence, the
--       lifetime of a list and the absence's versions, or else '' twice;
--       then, for a list, the field and the content of each element

-- include cache/store/lib/list.lua

local field, token, from_writer, content, ttl_ms, list_ttl_ms, versions = unpack(ARGV, 1, 7)
local FIRST_ELEMENT = 8
local entry = entry_at(KEYS, field)
local is_absence = list_ttl_ms ~= ''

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

-- A list with other versions may have been loaded later, and have a row that this absence knows nothing of.
local function list_has_versions()
  return string.sub(read(entry, LIST), HEADER_SIZE + #token + 1) == versions
end

local function is_list_being_loaded()
  local lease = parse_lease(read(entry, LIST), #token)
  return lease and lease.deadline > NOW and is_in_list(entry)
end

if field == LIST then
  add_elements(entry, ARGV, FIRST_ELEMENT)
elseif is_absence and is_list_complete(entry) and list_has_versions() then
  redis.call('HDEL', entry.key, field)
  return
elseif is_absence and from_writer == '1' and is_list_being_loaded() then
  -- It keeps the loader from storing the row, and must not cut the list's life short.
  ttl_ms = list_ttl_ms
elseif ttl_ms == '0' then
  drop(entry)
  return
elseif is_in_list(entry) then
  raise_top(entry)
end
redis.call('HSET', entry.key, field, content)
shorten_lifetime(entry, ttl_ms)
