-- An attempt at a `wait` or a `sleep`. Unless what it waits for has come, it gives up the task's claim.
-- ARGV: layout, task, token, 1 for a sleep, 1 to skip it, 1 to begin it if it has not begun, and for its deadline a
--   time or '' and a wait in milliseconds or ''. Then, if the worker has read an offer, the offer and why it is
--   no signal, or ''.
-- Gives nil if the token no longer holds the task; else 1 if the run is still going, and one of the WAIT_ constants
-- with the signal or the offer.

-- include workflow/store/lib/results.lua

local token, is_sleep, is_skipped, begins = ARGV[3], ARGV[4] == '1', ARGV[5] == '1', ARGV[6] == '1'
local at, wait, judged, complaint = tonumber(ARGV[7]), tonumber(ARGV[8]), ARGV[9], ARGV[10]
local attempts = held(ARGV[2], token)
if not attempts then
  return false
end

local key, field, is_going = task.key, task.field, run.status == RUN_RUNNING and 1 or 0
local signal, offers, deadline = unpack(call('HMGET', key, 's' .. field, 'q' .. field, 'd' .. field))
if not (deadline or begins) then
  return { is_going, { WAIT_NOT_BEGUN, '' } }
elseif not deadline then
  deadline = at or wait and now + wait or ''
  call('HSET', key, 'd' .. field, deadline)
end
deadline, offers = tonumber(deadline), offers or ''

-- Offers are signals that were sent as JSON, each with a zero byte after it. The first that can be read counts.
if judged and not signal and sub(offers, 1, #judged + 1) == judged .. '\0' then
  offers = sub(offers, #judged + 2)
  if complaint == '' then
    signal, offers = judged, ''
    call('HSET', key, 's' .. field, signal)
  else
    call('HSET', key, 'e' .. field, with_error(key, 'e' .. field, attempts, complaint))
  end
  call('HSET', key, 'q' .. field, offers)
end

if signal and signal ~= '' then
  return { is_going, { WAIT_SIGNALLED, signal } }
elseif offers ~= '' then
  return { is_going, { WAIT_OFFERED, sub(offers, 1, string.find(offers, '\0', 1, true) - 1) } }
elseif signal or is_skipped or deadline and deadline <= now then
  -- An empty signal keeps any other out, even if the clock goes back.
  call('HSET', key, 's' .. field, '')
  return { is_going, { WAIT_OVER, '' } }
end

if is_sleep then
  record_verdict(token, VERDICT_LATER .. math.ceil(deadline - now), '')
else
  record_verdict(token, VERDICT_AWAITING, deadline or '')
  if deadline and run.status == RUN_RUNNING then
    add_timed(lane_of(LANE_TIME_OUTS, task.job), deadline, task.name)
  end
end
commit()
return { 1, { WAIT_GOES_ON, '' } }
