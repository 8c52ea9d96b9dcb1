-- Ends a load or a write. An invalidation is a write that never had the lease.
--
-- ARGV[5]: '1' from a writer. ARGV[6], ARGV[7]: the content to store and its lifetime in ms, if any.
-- ARGV[8..]: fields and contents of a list's elements. A long list takes several calls, of which
-- all but the last have '' for the content.
-- Returns 1 if the caller held the lease.
-- luacheck: read globals is_element is COMPLETE read LIST key field drop raise_top
-- luacheck: read globals take_lease intents token list_intents holds_lease in_hash

local from_writer, content, ttl = ARGV[5] == '1', ARGV[6], ARGV[7]
local ABSENT = '1a'

local function store_in_hash()
  local in_complete_list = is_element and is(COMPLETE, read(LIST))
  if in_complete_list and is(ABSENT, content) then
    redis.call('HDEL', key, field)
    return
  end
  if ttl == '0' then return drop() end
  if in_complete_list then raise_top() end
  if ARGV[8] then redis.call('HSET', key, unpack(ARGV, 8)) end
  if content == '' then take_lease() else redis.call('HSET', key, field, content) end
  -- The elements share one deadline, so it must never move later.
  redis.call('PEXPIRE', key, ttl, 'LT')
end

if from_writer then
  redis.call('ZREM', intents, token .. field)
  if is_element then redis.call('ZREM', list_intents, token .. field) end
end

if not holds_lease() then
  if from_writer then drop() end
  return 0
end
if not content then
  drop()
elseif in_hash then
  store_in_hash()
else
  redis.call('SET', key, content, 'PX', ttl)
end
return 1
