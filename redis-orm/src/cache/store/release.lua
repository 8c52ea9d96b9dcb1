-- Ends a load or a write that has nothing to store. A reader gives back its lease, if it still holds it.
-- A writer removes its intent, and drops whatever is there.
--
-- KEYS  an entry's
-- ARGV  its field; the caller's token; '1' from a writer

-- include cache/store/lib/lease.lua
-- include cache/store/lib/intents.lua

local field, token, from_writer = unpack(ARGV)
local entry = entry_at(KEYS, field)

if from_writer == '1' then remove_intents(entry, token) end
if from_writer == '1' or holds_lease(entry, token) then drop(entry) end
