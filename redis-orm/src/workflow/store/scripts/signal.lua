-- Sends a signal to a `wait`.
-- ARGV: layout, id, the job's position, the signal's JSON, 1 if it is known to be of the job's type.
-- Gives nil if the run is absent, and otherwise one of the SIGNAL_ constants.

-- include workflow/store/lib/task.lua
-- include workflow/store/lib/waking.lua

local name, json = ARGV[2] .. ARGV[3], ARGV[4]
local values = fetch(name)
if not enter(values[1]) then
  return false
end

local key, field = task.key, task.field
local signal, offers, deadline = unpack(call('HMGET', key, 's' .. field, 'q' .. field, 'd' .. field))
local state, offered = sub(values[2] or '', 1, 1), (offers or '') .. json .. '\0'
if signal and signal ~= '' then
  return SIGNAL_SECOND
elseif signal or (tonumber(deadline) or math.huge) <= now then
  return SIGNAL_LATE
elseif run.status ~= RUN_RUNNING and run.status ~= RUN_PREPARED then
  return SIGNAL_RUN_ENDED
elseif state == TASK_SKIPPED or state == TASK_FAILED then
  return SIGNAL_WAIT_ENDED
elseif ARGV[5] == '1' then
  call('HSET', key, 's' .. field, json)
  call('HDEL', key, 'q' .. field)
elseif offers and #offered > MOST_OFFERED then
  return SIGNAL_CROWDED
else
  call('HSET', key, 'q' .. field, offered)
end

if state == TASK_AWAITING then
  remove_timed(lane_of(LANE_TIME_OUTS, task.job), name)
  wake(key, field, name, lane_of(LANE_READY, task.job))
  commit()
end
return SIGNAL_TAKEN
