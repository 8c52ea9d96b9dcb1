-- Counts the use of some keys of one limit, whose tag is KEYS[1].
-- ARGV: the period of its rate, then the keys.
-- Gives for each key its live permits, its grants within the period, and its waiters.

local counts = {}
for i = 2, #ARGV do
  local stem = KEYS[1] .. ':' .. ARGV[i]
  counts[i - 1] = {
    redis.call('ZCOUNT', stem .. ':holders', NOW, '+inf'),
    redis.call('ZCOUNT', stem .. ':grants', NOW - ARGV[1], '+inf'),
    redis.call('ZCARD', stem .. ':waiters'),
  }
end
return counts
