-- Stopping and removing runs, and what they leave in lanes.

-- include workflow/store/lib/task.lua
-- include workflow/store/lib/flow.lua

-- Notes that the current run's entries may be left over. Their time is when it started, even if the clock has gone back.
local function note_leftovers()
  if leftovers < math.max(now, run.started) then
    leftovers = math.max(now, run.started)
    call('HSET', stem, 'leftovers', leftovers)
  end
end

-- Takes the current run's jobs out of the lanes that are sorted by time. Gives the number of commands that it took.
local function cancel_delays()
  local size = run.plan.outline.size
  for number = 0, size - 1 do
    local position = tostring(number)
    remove_timed(lane_of(LANE_DELAYED, run.plan[position]), run.id .. position)
    if run.plan[position].is_limited then
      remove_timed(lane_of(LANE_PARKED, run.plan[position]), run.id .. position)
    elseif run.plan[position].times_out then
      remove_timed(lane_of(LANE_TIME_OUTS, run.plan[position]), run.id .. position)
    end
  end
  return size
end

-- Whether this script has stopped or deleted a run that has children.
local has_cascades = false

-- Leaves it to sweeps to stop or delete the current run's children, if it has any.
local function cascade_later()
  if run.has_job_keys == 1 and call('EXISTS', run.key .. ':children') == 1 then
    add_timed(LANE_EXPIRY, now, run.id .. '+')
    has_cascades = true
  end
end

-- Stops the current run, which has not ended. Gives a measure of the work that it took.
local function stop_run()
  local work = 3 + cancel_delays()
  if run.status == RUN_RUNNING then
    note_leftovers()
  end
  end_run(RUN_STOPPED)
  save()
  cascade_later()
  return work
end

-- Removes the current run. Gives a measure of the work that it took, and the number of keys removed.
local function delete_run()
  local work, keys = 3, 1
  local link, once, parent = unpack(call('HMGET', run.key, 'l', 'k', 'p'))
  if parent then
    tell_parent()
    call('ZREM', run_prefix .. sub(parent, 1, ID_SIZE) .. ':children', run.id)
    work = work + 2
  end
  cascade_later()
  if once and call('HGET', stem .. ':once', once) == run.id then
    call('HDEL', stem .. ':once', once)
  end
  if run.has_job_keys == 1 then
    local size = run.plan.outline.size
    for position = 0, size - 1 do
      keys = keys + unlink_job_keys(position)
    end
    work = work + size
  end
  if run.status == RUN_RUNNING then
    work = work + cancel_delays()
    note_leftovers()
  end
  if run.expires > 0 then
    remove_timed(LANE_EXPIRY, run.id)
  end
  index_run('ZREM', run.status, link)
  call('UNLINK', run.key)
  if run.watched == 1 then
    publish(stem, 'ended', run.id)
  end
  return work, keys
end

-- Drops up to `limit` tasks of stopped and deleted runs from the head of a lane. Gives how many.
local function trim(lane, limit)
  local dropped = 0
  while dropped < limit do
    local name = peek(lane, 1, '+inf')[1]
    if not name or enter(fetch(name)[1]) and run.status == RUN_RUNNING then
      break
    end
    drop(lane, { name })
    dropped = dropped + 1
  end
  return dropped
end
