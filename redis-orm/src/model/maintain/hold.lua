-- Begins, renews or ends one caller's hold on a scope's transactions.
--
-- KEYS  the set of the callers that are clearing the scope
-- ARGV  the caller's token; how many milliseconds the holds last, or nothing to end this one

local holders = KEYS[1]
local token, lifetime = unpack(ARGV)

if not lifetime then return redis.call('SREM', holders, token) end
redis.call('SADD', holders, token)
return redis.call('PEXPIRE', holders, lifetime)
