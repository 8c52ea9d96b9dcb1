-- A writer leaves its intent, before it touches the origin and again while it works.
--
-- ARGV[5]: '1' the first time, if it will have a value to publish. It gets the lease only when no
-- other writer is at work, since the order in which two of them commit is unknown here.
-- luacheck: read globals now lease_ms token field holds_lease take_lease drop is_being_written intents
-- luacheck: read globals is_element list_intents

local function add_intent(set)
  local lapsed = redis.call('ZCOUNT', set, '-inf', now - 1)
  if lapsed > 0 then redis.call('ZREMRANGEBYRANK', set, 0, math.min(lapsed, 100) - 1) end
  redis.call('ZADD', set, now + lease_ms, token .. field)
  redis.call('PEXPIRE', set, lease_ms)
end

if holds_lease() then
  take_lease()
else
  drop()
  if ARGV[5] == '1' and not is_being_written() then take_lease() end
end
add_intent(intents)
if is_element then add_intent(list_intents) end
