-- Acts on one run.
-- ARGV: layout, id, then CONTROL_STOP, CONTROL_DELETE, or CONTROL_EXPIRE and a number of milliseconds.
-- Gives the status that the run had, or nil if it is absent.

-- include workflow/store/lib/flow.lua
-- include workflow/store/lib/delete.lua

run.plan = find(ARGV[2]) and plan_of(run.graph)
if not (run.plan and run.plan.outline) then
  return false
end
local before, action, plan, priority = run.status, ARGV[3], run.plan, run.priority
local ended = before ~= RUN_PREPARED and before ~= RUN_RUNNING

if action == CONTROL_DELETE then
  delete_run()
elseif action == CONTROL_EXPIRE then
  run.ttl = tonumber(ARGV[4])
  call('HDEL', run.key, 't')
  run.expires = ended and now + run.ttl or 0
  save()
elseif action == CONTROL_STOP and not ended then
  cancel_delays()
  end_run(RUN_STOPPED)
  save()
end

if before == RUN_RUNNING and (action == CONTROL_STOP or action == CONTROL_DELETE) then
  signal_workers()
  note_leftovers()
  local effort, seen = 200, {}
  for position = 0, plan.outline.size - 1 do
    local job = plan[tostring(position)]
    if not seen[job.queue] then
      seen[job.queue] = true
      effort = effort - trim(LANE_READY .. job.queue .. priority, effort)
    end
  end
end
commit()
return before
