-- Gives the next id of a list.
--
-- KEYS   the list; its counter; where the counter is if its scope has been cleared lately
-- ARGV   the highest id in the list, if the caller has read it
-- Reply  the id as text; LIST_UNKNOWN; EXHAUSTED; or CORRUPT

-- include cache/store/lib/text.lua

local list, counter, retired_counter = unpack(KEYS)
local highest = ARGV[1]
local LARGEST = '9223372036854775807'

local last = redis.call('GET', counter) or redis.call('GET', retired_counter) or '0'
if last ~= '0' and not string.find(last, '^[1-9]%d*$') then return CORRUPT end

if not highest then
  -- A key of the wrong type has neither field. The caller's read of the list replaces it.
  local mark, top = unpack(redis.pcall('HMGET', list, LIST, TOP))
  if not starts_with(mark, COMPLETE) or is_above(top or '0', last) then return LIST_UNKNOWN end
elseif is_above(highest, last) then
  last = highest
end
if not is_above(LARGEST, last) then return EXHAUSTED end

redis.call('SET', counter, last)
redis.call('INCR', counter)
return redis.call('GET', counter)
