-- Gives a page of the descriptions of live workers.
-- ARGV: layout, offset, count.
-- luacheck: read globals call stem now

local live = call('ZRANGEBYSCORE', stem .. ':workers:until', now, '+inf', 'LIMIT', ARGV[2], ARGV[3])
return #live > 0 and call('HMGET', stem .. ':workers', unpack(live)) or {}
