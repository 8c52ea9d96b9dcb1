-- Keeps a cache's name on the list that tools read, for as long as it may have entries.
--
-- KEYS: the names. ARGV: the name; the time to keep it, in ms.

local clock = redis.call('TIME')
local now = clock[1] * 1000

redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('ZADD', KEYS[1], 'GT', now + 1000 + ARGV[2], ARGV[1])
redis.call('PEXPIREAT', KEYS[1], redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2])
