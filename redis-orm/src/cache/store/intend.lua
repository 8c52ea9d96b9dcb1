-- A writer drops an entry and leaves its intent, before it touches the origin and again while it works.
--
-- KEYS  an entry's
-- ARGV  its field; the caller's token; how long a lease lasts; how long a new hash lasts;
--       how long the intent lasts; '1' to ask for the lease

-- include cache/store/lib/lease.lua
-- include cache/store/lib/intents.lua

local field, token, lease_ms, new_hash_ms, intent_ms, wants_lease = unpack(ARGV)
local entry = entry_at(KEYS, field)

if not renew_lease(entry, token, NOW + lease_ms) then
  drop(entry)
  -- Of two writers at work, neither gets the lease: the order in which they commit is unknown here.
  if wants_lease == '1' and not is_being_written(entry, NOW) then
    take_lease(entry, { token = token, deadline = NOW + lease_ms }, new_hash_ms)
  end
end
add_intents(entry, token, NOW, intent_ms)
