-- One bounded round of upkeep: takes over ended leases, reclaims expired runs, stops and deletes children,
-- wakes the waits that have timed out, trims lanes, and takes watches and schedules.
-- ARGV: layout, 1 to take over leases, 1 to take those two, then leases that the caller may hold but never heard of.
-- Gives 1 if there is more to do, the directory, each watch that it took with its new time, and the schedules that it took.

-- include workflow/store/lib/results.lua
-- include workflow/store/lib/delete.lua

-- A watch or a schedule that has been taken is due again after this long, unless its taker sets its time.
local WATCH_LEASE = 5000

local effort, watches, due_schedules = 400, {}, {}

local function free(lease, verdict)
  effort = effort - 3 * end_lease(lease, verdict) - 1
end

-- Makes the run with this id the current one. Gives whether it is stored and sound, though it may have expired.
local function open_run(id)
  find(id)
  run.plan = run.status and plan_of(run.graph)
  return run.plan and run.plan.outline
end

-- Stops the children of a stopped run, or deletes those of one that is gone. The entry is the run's id, a plus sign,
-- and the last child that has been reached. A run that has been resumed meanwhile keeps the rest going.
local function cascade(entry)
  local id, reached = sub(entry, 1, ID_SIZE), sub(entry, ID_SIZE + 2)
  local children, is_gone = run_prefix .. id .. ':children', not find(id)
  local most = (is_gone or run.status == RUN_STOPPED) and effort or 0
  local page = call('ZRANGEBYLEX', children, '(' .. reached, '+', 'LIMIT', '0', most)
  remove_timed(LANE_EXPIRY, entry)
  for _, child in ipairs(page) do
    local is_sound = open_run(child)
    if is_gone then
      effort = effort - (is_sound and delete_run() or 1)
      call('ZREM', children, child)
    else
      effort = effort - (is_sound and run.status == RUN_RUNNING and stop_run() or 1)
    end
    if effort <= 0 then
      add_timed(LANE_EXPIRY, now, id .. '+' .. child)
      break
    end
  end
  effort = effort - 1
  flush()
  signal_workers()
end

local function reclaim(id)
  if #id > ID_SIZE then
    cascade(id)
  elseif open_run(id) then
    effort = effort - delete_run()
  else
    remove_timed(LANE_EXPIRY, id)
    effort = effort - 1
  end
end

local function time_out(name, lane)
  remove_timed(lane, name)
  locate(name)
  wake(task.key, task.field, name, LANE_READY .. sub(lane, 2))
  effort = effort - 2
end

local function take_watch(watch)
  add_timed(LANE_WATCHES, now + WATCH_LEASE, watch)
  watches[#watches + 1], effort = { watch, call('ZSCORE', lane_key(LANE_WATCHES), watch) }, effort - 4
end

local function take_schedule(name)
  add_timed(LANE_SCHEDULES, now + WATCH_LEASE, name)
  due_schedules[#due_schedules + 1], effort = name, effort - 4
end

local function each_due(lane, action, argument)
  for _, name in ipairs((peek(lane, effort, now))) do
    if effort > 0 then
      action(name, argument)
    end
  end
end

local function send_back(name, lane)
  isolate(unpark, name, lane)
  effort = effort - 3
end

for i = 4, #ARGV do
  free(ARGV[i], HAND_BACK)
end

for _, lane in ipairs(call('ZRANGE', directory, '0', '-1')) do
  local kind = sub(lane, 1, 1)
  -- Someone else may have deleted the lane's key, and workers would keep asking for it.
  touched[lane] = true
  if effort <= 0 then
    break
  elseif kind == LANE_EXPIRY then
    -- What this call has done to the indexes must come before what removing runs does.
    flush()
    each_due(lane, reclaim)
    flush()
  elseif kind == LANE_TIME_OUTS then
    each_due(lane, time_out, lane)
  elseif kind == LANE_WATCHES and ARGV[3] == '1' then
    each_due(lane, take_watch)
  elseif kind == LANE_SCHEDULES and ARGV[3] == '1' then
    each_due(lane, take_schedule)
  elseif kind == LANE_PARKED then
    effort = effort - trim(lane, effort)
    each_due(lane, send_back, lane)
  elseif is_list(lane) or kind == LANE_DELAYED then
    effort = effort - trim(lane, effort)
  elseif kind == LANE_LEASES and ARGV[2] == '1' then
    each_due(lane, free, VERDICT_TAKEN_OVER)
  end
end

commit()
return { (effort <= 0 or has_cascades) and 1 or 0, list_lanes(directory, paused), watches, due_schedules }
