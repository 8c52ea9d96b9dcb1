-- Gives the next id of a list.
--
-- KEYS: the list; its counter.
-- ARGV: the highest id in the list, if the caller has read it.
-- Returns the id as text; '' when ids have run out; or false if the caller must read the list.
-- luacheck: read globals is_above

local list, counter, highest = KEYS[1], KEYS[2], ARGV[1]
local LARGEST = '9223372036854775807'

local last = redis.call('GET', counter) or '0'
if not highest then
  local state = redis.pcall('HMGET', list, '{list}', '{top}')
  local complete = state[1] and string.sub(state[1], 1, 2) == '1c'
  if not complete or is_above(state[2] or '0', last) then return false end
elseif is_above(highest, last) then
  last = highest
end

if not is_above(LARGEST, last) then return '' end
redis.call('SET', counter, last)
redis.call('INCR', counter)
return redis.call('GET', counter)
