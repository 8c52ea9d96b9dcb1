-- The permits and the waiters of one key of a limit. A waiter may have a permit once no more waiters are ahead of it
-- than there are permits to spare, so none is reserved. A holder is a random token followed by its waiter.
-- ARGV starts with the most holders or 0, the most grants in a period or 0, and the period.

-- include workflow/store/lib/whole.lua

local call, now = redis.call, CLOCK[1] * 1000 + CLOCK[2] / 1000
local concurrent, rate, period = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])

local MOST_CALLED = 128
-- How soon waiters that were called are looked for again.
local RECALL_AFTER = 1000

-- The current key's stem and sets, whether any of its waiters is parked, and what `count_permits` found.
local stem, holders, waiters, parked, has_parked, held, granted

local function open_key(key)
  stem = KEYS[1] .. ':' .. key
  holders, waiters, parked = stem .. ':holders', stem .. ':waiters', stem .. ':parked'
  has_parked = call('EXISTS', parked) == 1
end

-- Permits that lapse after the time `since` count as held.
local function count_permits(since)
  held = call('ZCOUNT', holders, since, '+inf')
  granted = rate > 0 and call('ZCOUNT', stem .. ':grants', now - period, '+inf') or 0
end

local function spare()
  return math.min(concurrent > 0 and concurrent - held or 2 ^ 31, rate > 0 and rate - granted or 2 ^ 31)
end

-- Puts the waiters from `first` to `last` of a list at the back, but for those that have places.
local function join(list, first, last)
  local place, scored = call('ZRANGE', waiters, '-1', '-1', 'WITHSCORES')[2] or 0, {}
  for i = 1, last - first + 1 do
    scored[2 * i - 1], scored[2 * i] = place + i, list[first + i - 1]
  end
  call('ZADD', waiters, 'NX', unpack(scored))
end

-- Grants are kept for the longest period of any declaration that has asked within it.
local function log_grant(holder)
  local kept = tonumber(call('GET', stem .. ':period')) or 0
  if period > 0 and period >= kept then
    kept = period
    call('SET', stem .. ':period', kept, 'PX', whole(kept + 1))
  end
  if kept > 0 then
    local grants = stem .. ':grants'
    local old = math.min(call('ZCOUNT', grants, '-inf', now - kept - 1), MOST_CALLED)
    if old > 0 then
      call('ZREMRANGEBYRANK', grants, 0, old - 1)
    end
    call('ZADD', grants, now, string.sub(holder, 1, TOKEN_SIZE))
    call('PEXPIRE', grants, whole(kept + 1))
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

-- After an outage the worker `is_patient`: other workers may have yet to renew their permits, so none counts as lapsed.
local function acquire(holder, lease, is_patient)
  count_permits('-inf')
  if held > 0 and not is_patient then
    held = held - call('ZREMRANGEBYSCORE', holders, '-inf', now)
  end
  if held > 0 and call('ZSCORE', holders, holder) then
    return true
  end
  local waiter = string.sub(holder, TOKEN_SIZE + 1)
  drop_earlier_permit(waiter)
  local rank = call('ZRANK', waiters, waiter)
  if (rank or call('ZCARD', waiters)) >= spare() then
    join({ waiter }, 1, 1)
    call('ZADD', parked, call('ZSCORE', waiters, waiter), waiter)
    has_parked = true
    call('PERSIST', waiters)
    return false
  elseif rank then
    call('ZREM', waiters, waiter)
  end
  if has_parked then
    call('ZREM', parked, waiter)
  end
  call('ZADD', holders, now + lease, holder)
  log_grant(holder)
  held, granted = held + 1, granted + 1
  return true
end

-- Of the waiters that may have a permit, those that are parked, or with `all` the first few whatever they do.
local function call_waiters(all)
  local last, called = (all or has_parked) and math.min(spare(), call('ZCARD', waiters)) - 1 or -1, {}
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
    local lapse = call('ZRANGE', holders, -held, -held, 'WITHSCORES')[2] - now
    wait = lapse >= 0 and lapse or RECALL_AFTER
  end
  if rate > 0 then
    local oldest =
      call('ZRANGEBYSCORE', stem .. ':grants', now - period, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
    wait = math.min(wait, (oldest or now) + period - now)
  end
  return math.ceil(math.max(wait, 5))
end
