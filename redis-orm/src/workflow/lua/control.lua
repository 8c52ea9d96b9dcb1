-- Acts on one run.
-- ARGV: layout, id, then `stop`, `delete`, or `expire` and a number of milliseconds.
-- Gives the status that the run had, or nil if it is absent.
-- luacheck: read globals now find plan_of tell_workers commit save close cancel_delays purge trim
-- luacheck: globals run

run.plan = find(ARGV[2]) and plan_of(run.graph)
if not (run.plan and run.plan.outline) then
  return false
end
local before, action, plan = run.status, ARGV[3], run.plan
local ended = before ~= 'p' and before ~= 'r'

if action == 'delete' then
  purge()
elseif action == 'expire' then
  run.ttl = tonumber(ARGV[4])
  run.expires = ended and now + run.ttl or 0
  save()
elseif action == 'stop' and not ended then
  cancel_delays()
  close('s')
  save()
end

if before == 'r' and (action == 'stop' or action == 'delete') then
  tell_workers('check')
  local effort, seen = 200, {}
  for position = 0, plan.outline.size - 1 do
    local job = plan[tostring(position)]
    if not seen[job.queue] then
      seen[job.queue] = true
      effort = effort - trim(job.ready, effort)
    end
  end
end
commit()
return before
