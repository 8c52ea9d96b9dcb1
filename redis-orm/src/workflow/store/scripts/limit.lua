-- Acts on one key of a limit. KEYS[1] is the stem of its keys. A waiter may have a permit once no more waiters
-- are ahead of it than there are permits to spare, so none is reserved, and each action is safe to repeat.
-- ARGV: the most holders or 0, the most grants in a period or 0, the period, then one of
--   LIMIT_JOIN, waiters…                    puts them at the back, unless they have a place
--   LIMIT_ACQUIRE, holder, lease            grants a permit, or else notes that the waiter parks
--   LIMIT_RENEW, holder, lease
--   LIMIT_RELEASE, holder
--   LIMIT_WATCH, watcher                    calls the first waiters, even those that were called before
--   LIMIT_FORGET, waiters…                  removes them, but for any that has parked again
-- A holder is a random token followed by its waiter.
-- Gives 1 if the holder has its permit, when to watch next or nil if no one waits, and the waiters to call.

local call, stem = redis.call, KEYS[1]
local concurrent, rate, period, action = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local holders, waiters, parked, grants = stem .. ':holders', stem .. ':waiters', stem .. ':parked', stem .. ':grants'
local now = CLOCK[1] * 1000 + CLOCK[2] / 1000

local MOST_CALLED = 128
-- How soon waiters that were called are looked for again, and how long one watcher keeps others away.
local RECALL_AFTER, WATCHER_GRACE, OTHER_WATCHERS_WAIT = 1000, 2000, 10000
-- How long the places of waiters last if none of them ever asks for a permit.
local PLACES_KEPT = 7 * 24 * 3600 * 1000

local held, granted = 0, 0

local function count_permits()
  call('ZREMRANGEBYSCORE', holders, '-inf', now)
  held = call('ZCARD', holders)
  granted = rate > 0 and call('ZCOUNT', grants, now - period, '+inf') or 0
end

local function spare()
  return math.min(concurrent > 0 and concurrent - held or 2 ^ 31, rate > 0 and rate - granted or 2 ^ 31)
end

-- Puts a waiter at the back, unless it has a place. Gives its place.
local function join(waiter)
  local place = call('ZSCORE', waiters, waiter)
  if not place then
    place = (call('ZRANGE', waiters, '-1', '-1', 'WITHSCORES')[2] or 0) + 1
    call('ZADD', waiters, place, waiter)
  end
  return place
end

-- Grants are kept for the longest period of any declaration that has asked within it.
local function log_grant(holder)
  local kept = tonumber(call('GET', stem .. ':period')) or 0
  if period > 0 and period >= kept then
    kept = period
    call('SET', stem .. ':period', kept, 'PX', kept + 1)
  end
  if kept > 0 then
    local old = math.min(call('ZCOUNT', grants, '-inf', now - kept - 1), MOST_CALLED)
    if old > 0 then
      call('ZREMRANGEBYRANK', grants, 0, old - 1)
    end
    call('ZADD', grants, now, string.sub(holder, 1, TOKEN_SIZE))
    call('PEXPIRE', grants, kept + 1)
  end
end

-- A task that has been claimed anew no longer needs the permit of its dead worker, which is among the next to lapse.
local function drop_earlier_permit(waiter)
  for _, holder in ipairs(held > 0 and call('ZRANGE', holders, '0', '15') or {}) do
    if string.sub(holder, TOKEN_SIZE + 1) == waiter then
      held = held - call('ZREM', holders, holder)
    end
  end
end

local function acquire(holder, lease)
  if held > 0 and call('ZSCORE', holders, holder) then
    return true
  end
  local waiter = string.sub(holder, TOKEN_SIZE + 1)
  drop_earlier_permit(waiter)
  local rank = call('ZRANK', waiters, waiter)
  if (rank or call('ZCARD', waiters)) >= spare() then
    call('ZADD', parked, join(waiter), waiter)
    call('PERSIST', waiters)
    return false
  elseif rank then
    call('ZREM', waiters, waiter)
    call('ZREM', parked, waiter)
  end
  call('ZADD', holders, now + lease, holder)
  log_grant(holder)
  held, granted = held + 1, granted + 1
  return true
end

-- Of the waiters that may have a permit, those that are parked, or with `all` the first few whatever they do.
local function call_waiters(all)
  local last, called = math.min(spare(), call('ZCARD', waiters)) - 1, {}
  if last >= 0 and all then
    called = call('ZRANGE', waiters, 0, math.min(last, MOST_CALLED - 1))
  elseif last >= 0 then
    local place = call('ZRANGE', waiters, last, last, 'WITHSCORES')[2]
    called = call('ZRANGEBYSCORE', parked, '-inf', place, 'LIMIT', 0, MOST_CALLED)
  end
  if called[1] then
    call('ZREM', parked, unpack(called))
  end
  return called
end

-- How long it is until the mere passing of time may let a waiter through.
local function next_change()
  local wait = spare() > 0 and RECALL_AFTER or math.huge
  if concurrent > 0 and held >= concurrent then
    wait = call('ZRANGE', holders, '0', '0', 'WITHSCORES')[2] - now
  end
  if rate > 0 then
    local oldest = call('ZRANGEBYSCORE', grants, now - period, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
    wait = math.min(wait, (oldest or now) + period - now)
  end
  return math.ceil(math.max(wait, 5))
end

if action == LIMIT_RENEW then
  call('ZADD', holders, 'XX', now + ARGV[6], ARGV[5])
  return { call('ZSCORE', holders, ARGV[5]) and 1 or 0, false, {} }
elseif action == LIMIT_JOIN then
  for i = 5, #ARGV do
    join(ARGV[i])
  end
  if call('EXISTS', parked) == 0 then
    call('PEXPIRE', waiters, PLACES_KEPT)
  end
  return { 0, false, {} }
elseif action == LIMIT_RELEASE then
  call('ZREM', holders, ARGV[5])
elseif action == LIMIT_FORGET then
  for i = 5, #ARGV do
    if not call('ZSCORE', parked, ARGV[i]) then
      call('ZREM', waiters, ARGV[i])
    end
  end
end

if action ~= LIMIT_ACQUIRE and call('EXISTS', waiters) == 0 then
  return { 0, false, {} }
end
count_permits()
if action == LIMIT_ACQUIRE then
  -- Whoever keeps a waiter out while there are permits to spare may be gone, and so is called.
  local has_permit = acquire(ARGV[5], tonumber(ARGV[6]))
  return { has_permit and 1 or 0, not has_permit and next_change(), call_waiters(not has_permit) }
elseif action == LIMIT_WATCH then
  -- Every scope and partition with a parked task watches the key, and one of them is enough.
  local watcher, wait = call('GET', stem .. ':watcher'), next_change()
  if watcher and watcher ~= ARGV[5] then
    return { 0, OTHER_WATCHERS_WAIT, call_waiters(false) }
  end
  call('SET', stem .. ':watcher', ARGV[5], 'PX', wait + WATCHER_GRACE)
  return { 0, wait, call_waiters(true) }
end
return { 0, false, call_waiters(action == LIMIT_FORGET) }
