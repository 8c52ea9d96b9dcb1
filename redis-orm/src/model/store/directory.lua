-- Lists a root table in the directory until a given time. A time that has passed removes its name.
--
-- KEYS  the directory
-- ARGV  the name; the time in Unix milliseconds, or 'inf'; 1 if a later time that is listed stays

-- include common/lib/directory.lua

local directory, name, ends, only_extends = KEYS[1], ARGV[1], ARGV[2], ARGV[3] == '1'

if only_extends then redis.call('ZADD', directory, 'GT', ends, name) else redis.call('ZADD', directory, ends, name) end
trim_directory(directory, NOW)
