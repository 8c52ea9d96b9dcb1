-- Gives a tag's version. A tag is kept as an entry is, so writers drop it and leave intents on it in the same way.
--
-- KEYS   a tag's, as for an entry
-- ARGV   no field; a new token; for how many milliseconds the version is needed
-- Reply  the version, or nil while a write is under way

-- include cache/store/lib/intents.lua
-- include common/lib/version.lua

local field, token, lifetime = unpack(ARGV)
local tag = entry_at(KEYS, field)

if is_being_written(tag, NOW) then return false end
return pin_version(tag.key, token, NOW, lifetime)
