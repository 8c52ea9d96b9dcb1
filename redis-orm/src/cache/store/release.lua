-- Ends a load or a write that has nothing to store. A reader gives back its lease, if it still holds it.
-- A writer removes its intent, and drops whatever is there.
--
-- KEYS  an entry's
-- ARGV  its field; the caller's token; '1' from a writer; and from a reader that leaves the value which its
--       lease kept, for how long nobody is to load it again, which is 0 unless the load failed

-- include cache/store/lib/lease.lua
-- include cache/store/lib/intents.lua

local field, token, from_writer, pause_ms = unpack(ARGV)
local entry = entry_at(KEYS, field)

if from_writer == '1' then
  remove_intents(entry, token)
  drop(entry)
  return
end

local lease = own_lease(entry, token)
if lease and lease.kept and pause_ms then
  lease.deadline, lease.failing = NOW + pause_ms, lease.failing or pause_ms ~= '0'
  write_lease(entry, lease)
elseif lease then
  drop(entry)
end
