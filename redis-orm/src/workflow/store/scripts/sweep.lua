-- One bounded round of upkeep: takes over ended leases, reclaims expired runs, and trims lanes.
-- ARGV: layout, 1 to take over leases, then leases that the caller may hold but never heard of.
-- Gives 1 if there is more to do, and the directory.

-- include workflow/store/lib/results.lua
-- include workflow/store/lib/delete.lua

local effort = 400

local function free(lease, verdict)
  effort = effort - 3 * end_lease(lease, verdict) - 1
end

local function reclaim(id)
  find(id)
  run.plan = run.status and plan_of(run.graph)
  if run.plan and run.plan.outline then
    effort = effort - delete_run()
  else
    remove_timed(LANE_EXPIRY, id)
    effort = effort - 1
  end
end

local function each_due(lane, action)
  for _, name in ipairs((peek(lane, effort, now))) do
    if effort > 0 then
      action(name, VERDICT_TAKEN_OVER)
    end
  end
end

for i = 3, #ARGV do
  free(ARGV[i], HAND_BACK)
end

for _, lane in ipairs(call('ZRANGE', directory, '0', '-1')) do
  local kind = sub(lane, 1, 1)
  -- Someone else may have deleted the lane's key, and workers would keep asking for it.
  touched[lane] = true
  if effort <= 0 then
    break
  elseif kind == LANE_EXPIRY then
    each_due(lane, reclaim)
  elseif is_list(lane) or kind == LANE_DELAYED then
    effort = effort - trim(lane, effort)
  elseif kind == LANE_LEASES and ARGV[2] == '1' then
    each_due(lane, free)
  end
end

commit()
return { effort <= 0 and 1 or 0, list_lanes(directory, paused) }
