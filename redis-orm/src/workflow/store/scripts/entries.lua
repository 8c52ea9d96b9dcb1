-- Reads a page of a lane, and the records of its tasks.
-- ARGV: layout, the lane, how many entries to pass over, how many to read.
-- Gives for each its task, its time in microseconds, and how many jobs or items it stands for.

-- include workflow/store/lib/lanes.lua
-- include workflow/store/lib/task.lua

local lane = ARGV[2]
local kind = sub(lane, 1, 1)
local expected = kind == LANE_DELAYED and TASK_DELAYED or kind == LANE_PARKED and TASK_PARKED or TASK_QUEUED

local function weigh(name)
  local values = fetch(name)
  local state = decode(values[1]) and run.status == RUN_RUNNING and sub(record_of(name, values[2] or ''), 1, 1)
  if state == TASK_FANNED_OUT and kind == LANE_READY then
    local total, cursor, successes, failures = unpack_bytes(FAN_OUT, call('HGET', run.key, 'f' .. task.position))
    return total - math.max(cursor, successes + failures)
  end
  return state == expected and 1 or 0
end

local entries, times = peek(lane, tonumber(ARGV[4]), '+inf', tonumber(ARGV[3]))
for i, name in ipairs(entries) do
  local is_sound, weight = pcall(weigh, name)
  entries[i] = { name, times[i], is_sound and weight or 0 }
end
return entries
