-- Gives a page of the descriptions of live workers.
-- ARGV: layout, offset, count.

-- include workflow/store/lib/partition.lua

local live = call('ZRANGEBYSCORE', stem .. ':workers:until', now, '+inf', 'LIMIT', ARGV[2], ARGV[3])
return #live > 0 and call('HMGET', stem .. ':workers', unpack(live)) or {}
