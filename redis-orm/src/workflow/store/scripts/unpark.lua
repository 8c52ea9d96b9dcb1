-- Calls a task whose turn at a limit has come.
-- ARGV: layout, the task, the lane in which it would be parked.
-- Gives one of the CALLED_ constants, and with CALLED_QUEUED the task's workflow.

-- include workflow/store/lib/parking.lua

local was_parked = call('ZSCORE', lane_key(ARGV[3]), ARGV[2])
local ended, is_coming, is_queued = isolate(unpark, ARGV[2], ARGV[3])
commit()
if not (ended and is_coming) then
  return { (was_parked or call('EXISTS', run.key) == 1) and CALLED_GONE or CALLED_UNKNOWN, '' }
elseif is_paused(ARGV[3], paused) then
  return { CALLED_GONE, '' }
end
return is_queued and { CALLED_QUEUED, run.plan.outline.workflow } or { CALLED_RUNNING, '' }
