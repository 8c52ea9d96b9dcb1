-- Gives a shard's version, and has the shard's next change remove it.
--
-- KEYS   the version; the shard's schema key; its deadlines
-- ARGV   a new token; for how many milliseconds the version is needed
-- Reply  the version

-- include common/lib/version.lua

local version, schema, deadlines = unpack(KEYS)
local token, lifetime = unpack(ARGV)

local next_expiry = redis.call('ZRANGE', deadlines, NOW, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2]

-- An empty shard has no schema key to mark. Whatever gives it one removes the version.
if redis.call('EXISTS', schema) == 1 then redis.call('HSETNX', schema, WATCHED, 1) end
return pin_version(version, token, NOW, lifetime, tonumber(next_expiry))
