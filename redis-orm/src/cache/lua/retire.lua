-- Moves a counter of ids out of its scope, to a key that expires.
--
-- KEYS: the counter; its new key. ARGV: how long to keep it, in ms.
-- Returns 1 if there was a counter.

local counter, retired, keep_ms = KEYS[1], KEYS[2], ARGV[1]

if redis.call('EXISTS', counter) == 0 then return 0 end
redis.call('RENAME', counter, retired)
redis.call('PEXPIRE', retired, keep_ms)
return 1
