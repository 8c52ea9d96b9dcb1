-- Lists a name in a directory. It never shortens the time for which the name is listed.
--
-- KEYS  the directory
-- ARGV  the name; for how many milliseconds, or nothing for ever

-- include common/lib/directory.lua

local directory = KEYS[1]
local name, lifetime = unpack(ARGV)

redis.call('ZADD', directory, 'GT', lifetime and NOW + lifetime or 'inf', name)
trim_directory(directory, NOW)
