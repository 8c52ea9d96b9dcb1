-- A lease stands in the place of an entry's value. It is LEASE, its holder's token, and its deadline.
--
-- A lease for loading a value again goes on with KEEPING and that value, which readers can still use. Once such a
-- load has failed, it has KEEPING_AFTER_FAILURE there. Whatever removes the lease removes the value with it.

-- include cache/store/lib/entry.lua

-- The token, the deadline, the `kept` value if any, and whether loads are `failing`; or nil if `content` is no lease.
local function parse_lease(content, token_length)
  local pattern = '^' .. LEASE .. '(' .. string.rep('%w', token_length) .. ')(%d+)(.?)()'
  local token, deadline, mark, rest = string.match(content or '', pattern)
  local failing = mark == KEEPING_AFTER_FAILURE
  if not (mark == '' or mark == KEEPING or failing) then return nil end
  local kept = mark ~= '' and string.sub(content, rest)
  return { token = token, deadline = tonumber(deadline), kept = kept, failing = failing }
end

local function holds_lease(entry, token)
  return starts_with(read(entry, entry.field), LEASE .. token)
end

-- The entry's lease, if `token` holds it.
local function own_lease(entry, token)
  local lease = parse_lease(read(entry, entry.field), #token)
  return lease and lease.token == token and lease
end

local function write_lease(entry, lease)
  local content = LEASE .. lease.token .. lease.deadline
  if entry.in_hash then
    redis.call('HSET', entry.key, entry.field, content)
  elseif lease.kept then
    -- The key must outlast the lease. The kept value's times count back from the key's end, so they move with it.
    local ends = redis.call('PEXPIRETIME', entry.key)
    local extra = math.max(lease.deadline - ends, 0)
    local due_below, stale_below, rest = struct.unpack('>I8I8', lease.kept, IDENTITY_SIZE + 1)
    local kept = string.sub(lease.kept, 1, IDENTITY_SIZE)
      .. struct.pack('>I8I8', due_below + extra, stale_below + extra) .. string.sub(lease.kept, rest)
    content = content .. (lease.failing and KEEPING_AFTER_FAILURE or KEEPING) .. kept
    redis.call('SET', entry.key, content, 'PXAT', string.format('%.0f', ends + extra))
  else
    redis.call('SET', entry.key, content, 'PXAT', string.format('%.0f', lease.deadline))
  end
end

-- Moves the deadline of the lease, and says whether `token` holds it.
local function renew_lease(entry, token, deadline)
  local lease = own_lease(entry, token)
  if not lease then return false end
  lease.deadline = deadline
  write_lease(entry, lease)
  return true
end

-- Writes a lease where there may be no hash yet.
local function take_lease(entry, lease, new_hash_ms)
  write_lease(entry, lease)
  if entry.in_hash then redis.call('PEXPIRE', entry.key, new_hash_ms, 'NX') end
end
