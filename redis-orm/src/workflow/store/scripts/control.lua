-- Acts on one run.
-- ARGV: layout, id, then CONTROL_STOP, CONTROL_DELETE, or CONTROL_EXPIRE and a number of milliseconds.
-- Gives nil if the run is absent; else the status that it had, and 1 if sweeps have yet to reach its children.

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
  if ended then
    start_ttl()
  end
  save()
elseif action == CONTROL_STOP and not ended then
  stop_run()
end

if before == RUN_RUNNING and (action == CONTROL_STOP or action == CONTROL_DELETE) then
  signal_workers()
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
return { before, has_cascades and 1 or 0 }
