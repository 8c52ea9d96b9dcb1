-- A reader that missed asks for the lease.
--
-- KEYS   an entry's
-- ARGV   its field; the caller's token; how long the lease lasts; how long a new hash lasts;
--        the field and the content that the reader could not use, if it met any
-- Reply  GRANTED; BARRED while a write is under way; {token} of another reader's lease;
--        or the content, if something new has been stored

-- include cache/store/lib/lease.lua
-- include cache/store/lib/intents.lua

local field, token, lease_ms, new_hash_ms, unusable_field, unusable_content = unpack(ARGV)
local entry = entry_at(KEYS, field)

local content = read(entry, field)
local holder, deadline = parse_lease(content, #token)

if content and not holder and content ~= HOLE then
  local is_unusable = unusable_field and read(entry, unusable_field) == unusable_content
  if not is_unusable then return content end
end
if is_being_written(entry, NOW) then return BARRED end
if holder and deadline > NOW then return { holder } end

-- A list is loaded into an empty hash, so that it keeps no element that the origin has lost.
if field == LIST then redis.call('UNLINK', entry.key) end
take_lease(entry, token, NOW, lease_ms, new_hash_ms)
return GRANTED
