-- An intent says that a writer may be changing a row. Intents are kept in a sorted set, by deadline.
-- An element's intent is in its list's set as well, so that the list's loader knows of it.

-- include cache/store/lib/entry.lua

-- The most lapsed intents that one call removes.
local LAPSED_AT_ONCE = 100

local function is_being_written(entry, now)
  return call_first('ZCOUNT', entry.intents, now, '+inf') > 0
end

local function add_intent(set, member, now, intent_ms)
  local lapsed = call_first('ZCOUNT', set, '-inf', now - 1)
  if lapsed > 0 then redis.call('ZREMRANGEBYRANK', set, 0, math.min(lapsed, LAPSED_AT_ONCE) - 1) end
  redis.call('ZADD', set, now + intent_ms, member)
  -- A set that is not new lasts as long as the latest of its intents.
  if redis.call('PEXPIRE', set, intent_ms, 'NX') == 0 then
    local latest = redis.call('ZRANGE', set, -1, -1, 'WITHSCORES')[2]
    redis.call('PEXPIREAT', set, latest)
  end
end

local function add_intents(entry, token, now, intent_ms)
  add_intent(entry.intents, token .. entry.field, now, intent_ms)
  if entry.is_element then add_intent(entry.list_intents, token .. entry.field, now, intent_ms) end
end

local function remove_intents(entry, token)
  call_first('ZREM', entry.intents, token .. entry.field)
  if entry.is_element then call_first('ZREM', entry.list_intents, token .. entry.field) end
end
