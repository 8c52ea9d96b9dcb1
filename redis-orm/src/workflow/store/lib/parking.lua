-- Tasks that wait for a limit. The limit calls each in its turn, and a watch makes it look when time has passed.

-- include workflow/store/lib/task.lua
-- include workflow/store/lib/flow.lua

-- A parked task goes back to its limit uncalled, in case a fail-over has lost its place there. It does so once its run
-- is twice as old, but within these bounds.
local SHORTEST_PARKED = 60000
local LONGEST_PARKED = 3600000

-- Parks the current task, unless it was called while it was running. Gives its record.
local function park(attempts, deaths, started, watch, wait)
  started = attempts > 0 and started or 0
  if call('HDEL', task.key, 'c' .. task.field) == 1 then
    return queue_task(task.job, task.name, attempts, deaths, started, run.started)
  end
  -- The watch's time always changes, which tells a worker that is looking at it not to end it.
  local due = tonumber(call('ZSCORE', lane_key(LANE_WATCHES), watch)) or math.huge
  add_timed(LANE_WATCHES, math.min(due - 0.01, now + wait), watch)
  if run.status == RUN_RUNNING then
    local stay = math.min(math.max(now - run.started, SHORTEST_PARKED), LONGEST_PARKED)
    add_timed(lane_of(LANE_PARKED, task.job), now + stay, task.name)
  end
  return pack_bytes(RECORD, TASK_PARKED, attempts, deaths, started, 0)
end

-- Takes a task out of a lane of parked ones and queues it, ahead of the runs that were started after its own.
-- Gives whether it is on its way to its limit, and whether it is queued.
local function unpark(name, lane)
  if call('ZSCORE', lane_key(lane), name) then
    remove_timed(lane, name)
  end
  local values = fetch(name)
  local record = record_of(name, values[2])
  if not (record and enter(values[1]) and run.status == RUN_RUNNING) then
    return false
  end
  local state, attempts, deaths, started, due = unpack_bytes(RECORD, record)
  if state == TASK_PARKED then
    call('HSET', task.key, task.field, queue_task(task.job, name, attempts, deaths, started, run.started))
  elseif state == TASK_RUNNING then
    call('HSET', task.key, 'c' .. task.field, '1')
    return true
  elseif state ~= TASK_QUEUED and (state ~= TASK_DELAYED or due > now) then
    return false
  end
  return true, true
end
