-- A reader that is still loading keeps its lease, if it has not lost it.
--
-- KEYS  an entry's
-- ARGV  its field; the caller's token; how long the lease lasts

-- include cache/store/lib/lease.lua

local field, token, lease_ms = unpack(ARGV)
local entry = entry_at(KEYS, field)

renew_lease(entry, token, NOW + lease_ms)
