-- Stores some elements of a long list, and renews the lease under which it is being loaded.
--
-- KEYS   a list's
-- ARGV   its field; the caller's token; how long the lease lasts; the list's lifetime;
--        then the field and the content of each element
-- Reply  1, or 0 if the caller has lost the lease

-- include cache/store/lib/list.lua

local field, token, lease_ms, ttl_ms = unpack(ARGV, 1, 4)
local FIRST_ELEMENT = 5
local entry = entry_at(KEYS, field)

if not renew_lease(entry, token, NOW + lease_ms) then return 0 end
add_elements(entry, ARGV, FIRST_ELEMENT)
shorten_lifetime(entry, ttl_ms)
return 1
