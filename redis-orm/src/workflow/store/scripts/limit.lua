-- Acts on some keys of one limit, whose tag is KEYS[1]. Each action is safe to repeat.
-- ARGV: the most holders or 0, the most grants in a period or 0, the period, then for each action its key, the number
-- of its values, and one of
--   LIMIT_JOIN, waiters…                    puts them at the back, unless they have a place
--   LIMIT_ACQUIRE, holder, lease, patience  grants a permit, or else notes that the waiter parks
--   LIMIT_RENEW, holder, lease
--   LIMIT_RELEASE, holder
--   LIMIT_WATCH, watcher                    calls the first waiters, even those that were called before
--   LIMIT_FORGET, waiters…                  removes them, but for any that has parked again
-- Gives for each 1 if the holder has its permit, when to watch next or nil if no one waits, and the waiters to call.

-- include workflow/store/lib/permits.lua

-- How long one watcher keeps others away after its next watch is due, and how long those wait.
local WATCHER_GRACE = 2000
local OTHER_WATCHERS_WAIT = 10000
-- How long the places of waiters last if none of them ever asks for a permit, which is a week.
local PLACES_KEPT = 604800000

local no_news = { 0, false, {} }

-- Every scope and partition with a parked task watches the key, and one of them is enough.
local function watch(watcher)
  local current, wait = call('GET', stem .. ':watcher'), next_change()
  if current and current ~= watcher then
    return { 0, OTHER_WATCHERS_WAIT, call_waiters(false) }
  end
  call('SET', stem .. ':watcher', watcher, 'PX', whole(wait + WATCHER_GRACE))
  return { 0, wait, call_waiters(true) }
end

-- Its values are in ARGV from `first` to `last`.
local function act(action, first, last)
  if action == LIMIT_ACQUIRE then
    -- Whoever keeps a waiter out while there are permits to spare may be gone, and so is called.
    local has_permit = acquire(ARGV[first], tonumber(ARGV[first + 1]), ARGV[last] == '1')
    return { has_permit and 1 or 0, not has_permit and next_change(), call_waiters(not has_permit) }
  elseif action == LIMIT_RENEW then
    call('ZADD', holders, 'XX', now + ARGV[last], ARGV[first])
    return { call('ZSCORE', holders, ARGV[first]) and 1 or 0, false, {} }
  elseif action == LIMIT_JOIN then
    join(ARGV, first, last)
    if not has_parked then
      call('PEXPIRE', waiters, PLACES_KEPT)
    end
    return no_news
  elseif action == LIMIT_RELEASE then
    call('ZREM', holders, ARGV[first])
  elseif action == LIMIT_FORGET then
    for i = first, last do
      if not call('ZSCORE', parked, ARGV[i]) then
        call('ZREM', waiters, ARGV[i])
      end
    end
  end
  if not has_parked and (action == LIMIT_RELEASE or call('EXISTS', waiters) == 0) then
    return no_news
  end
  count_permits(now)
  return action == LIMIT_WATCH and watch(ARGV[first]) or { 0, false, call_waiters(action == LIMIT_FORGET) }
end

local replies, at = {}, 4
while ARGV[at] do
  local last = at + 2 + ARGV[at + 1]
  open_key(ARGV[at])
  replies[#replies + 1] = act(ARGV[at + 2], at + 3, last)
  at = last + 1
end
return replies
