-- Moves a counter of ids out of its scope, to a key that expires.
--
-- KEYS   the counter; its new key
-- ARGV   for how many milliseconds to keep it
-- Reply  1 if there was a counter, or 0

local counter, retired_counter = unpack(KEYS)
local keep_ms = ARGV[1]

if redis.call('EXISTS', counter) == 0 then return 0 end
redis.call('RENAME', counter, retired_counter)
redis.call('PEXPIRE', retired_counter, keep_ms)
return 1
