-- Pauses, unpauses, removes or puts off schedules.
-- ARGV: layout, what to do, the reason for putting off, their names. Gives how many of them there were.

-- include workflow/store/lib/writes.lua
-- include workflow/store/lib/schedule.lua

-- A tick is put off for as long as it is late, within these bounds. So a worker that can fire it soon gets its
-- chance, and one that nobody can fire costs little.
local SHORTEST_PUT_OFF, LONGEST_PUT_OFF = 20, 30000

local action, reason, found = ARGV[2], ARGV[3], 0

local function control(name)
  local key = schedule_key(name)
  local stored_next, is_held, declared = unpack(call('HMGET', key, 'next', 'paused', 'declared'))
  local due = tonumber(stored_next)
  if action == SCHEDULE_REMOVE or not due then
    remove_timed(LANE_SCHEDULES, name)
    call('ZREM', schedules, name)
    call('UNLINK', key)
  elseif action == SCHEDULE_PAUSE then
    call('HSET', key, 'paused', '1')
    remove_timed(LANE_SCHEDULES, name)
  elseif action == SCHEDULE_UNPAUSE and is_held then
    call('HDEL', key, 'paused')
    call('HSET', key, 'floor', whole(math.floor(now)))
    if declared ~= '1' then
      add_timed(LANE_SCHEDULES, due, name)
    end
  elseif action == SCHEDULE_PUT_OFF and not is_held and due <= now then
    call('HSET', key, 'error', reason)
    add_timed(LANE_SCHEDULES, now + math.min(math.max(now - due, SHORTEST_PUT_OFF), LONGEST_PUT_OFF), name)
  end
  return due and 1 or 0
end

for i = 4, #ARGV do
  found = found + control(ARGV[i])
end
commit()
return found
