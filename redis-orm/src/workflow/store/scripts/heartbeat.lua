-- Says that a worker is alive or gone, and forgets some that are dead.
-- ARGV: layout, the worker's id, how long to believe it, and its description or '' if it is leaving.
-- Gives 1 if the catalogue is there, the worker's place among those whose ids start alike, and their number.

-- include workflow/store/lib/tolerant.lua

local workers, deadlines, ids = stem .. ':workers', stem .. ':workers:until', stem .. ':workers:ids'

local gone = call('ZRANGEBYSCORE', deadlines, '-inf', now, 'LIMIT', '0', '100')
if ARGV[4] == '' then
  gone[#gone + 1] = ARGV[2]
end
if #gone > 0 then
  call('HDEL', workers, unpack(gone))
  call('ZREM', deadlines, unpack(gone))
  call('ZREM', ids, unpack(gone))
end
if ARGV[4] ~= '' then
  call('HSET', workers, ARGV[2], ARGV[4])
  call('ZADD', deadlines, now + ARGV[3], ARGV[2])
  call('ZADD', ids, '0', ARGV[2])
end
local first = '[' .. sub(ARGV[2], 1, -TOKEN_SIZE - 1)
return { layout and 1 or 0, call('ZLEXCOUNT', ids, first, '(' .. ARGV[2]), call('ZLEXCOUNT', ids, first, first .. '~') }
