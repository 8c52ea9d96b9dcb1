-- A lease stands in the place of an entry's value. It is LEASE, its holder's token, and its deadline.

-- include cache/store/lib/entry.lua

-- The token and the deadline, if `content` is a lease.
local function parse_lease(content, token_length)
  local pattern = '^' .. LEASE .. '(' .. string.rep('%w', token_length) .. ')(%d+)$'
  local token, deadline = string.match(content or '', pattern)
  return token, deadline and tonumber(deadline)
end

local function holds_lease(entry, token)
  return starts_with(read(entry, entry.field), LEASE .. token)
end

local function write_lease(entry, token, now, lease_ms)
  local lease = LEASE .. token .. (now + lease_ms)
  if entry.in_hash then
    redis.call('HSET', entry.key, entry.field, lease)
  else
    redis.call('SET', entry.key, lease, 'PX', lease_ms)
  end
end

-- Writes a lease where there may be no hash yet.
local function take_lease(entry, token, now, lease_ms, new_hash_ms)
  write_lease(entry, token, now, lease_ms)
  if entry.in_hash then redis.call('PEXPIRE', entry.key, new_hash_ms, 'NX') end
end
