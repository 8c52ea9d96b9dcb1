-- Says that a worker is alive or gone, and forgets some that are dead.
-- ARGV: layout, the worker's id, how long to believe it, and its description or '' if it is leaving.
-- Gives 1 if the catalogue is there.

-- include workflow/store/lib/tolerant.lua

local workers, deadlines = stem .. ':workers', stem .. ':workers:until'

local gone = call('ZRANGEBYSCORE', deadlines, '-inf', now, 'LIMIT', '0', '100')
if ARGV[4] == '' then
  gone[#gone + 1] = ARGV[2]
end
if #gone > 0 then
  call('HDEL', workers, unpack(gone))
  call('ZREM', deadlines, unpack(gone))
end
if ARGV[4] ~= '' then
  call('HSET', workers, ARGV[2], ARGV[4])
  call('ZADD', deadlines, now + ARGV[3], ARGV[2])
end
return layout and 1 or 0
