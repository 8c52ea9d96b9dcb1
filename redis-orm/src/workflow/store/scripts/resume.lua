-- Sets a run going, if its status is among those given.
-- ARGV: layout, id, the statuses. Gives the status that it had, or nil if it is absent.

-- include workflow/store/lib/resume.lua

run.plan = find(ARGV[2]) and plan_of(run.graph)
if not (run.plan and run.plan.outline) then
  return false
end
local before = run.status
local damage = string.find(ARGV[3], before, 1, true) and resume_run()
commit()
return damage or before
