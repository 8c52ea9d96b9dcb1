-- A reader that missed asks for the lease.
--
-- KEYS   an entry's
-- ARGV   its field; the caller's token; how long the lease lasts; how long a new hash lasts;
--        if the reader met a value that it wants to replace: the field, the value, and '1' if the lease is to
--        keep that value, in which case the start of it is enough
-- Reply  GRANTED; BARRED while a write is under way; FAILING if the kept value's last load failed and the next
--        is not this reader's; {token} of another reader's lease; or the content, if something new has been stored

-- include cache/store/lib/list.lua

local field, token, lease_ms, new_hash_ms, seen_field, seen, keeps = unpack(ARGV)
local entry = entry_at(KEYS, field)

local content = read(entry, field)
local lease = parse_lease(content, #token)
local value = content ~= HOLE and content
if lease then value = lease.kept end
keeps = keeps == '1' and value

if value then
  local stored = seen_field == field and value or seen_field and read(entry, seen_field)
  local is_seen = seen and (stored == seen or keeps and starts_with(stored, seen))
  if not is_seen then return content end
end

-- A list is loaded around the writes to its elements, unless it is there already and only waits for them to end.
local being_written = {}
if is_being_written(entry, NOW) then
  being_written = field == LIST and not value and elements_being_written(entry, NOW, #token)
  if not being_written then return BARRED end
end

-- A lease that keeps a value which this reader cannot use would only store another such.
if lease and lease.deadline > NOW and (keeps or not value) then
  return lease.failing and FAILING or { lease.token }
end

if field == LIST then start_list(entry, being_written) end
local failing = lease and lease.failing
take_lease(entry, { token = token, deadline = NOW + lease_ms, kept = keeps, failing = failing }, new_hash_ms)
return GRANTED
