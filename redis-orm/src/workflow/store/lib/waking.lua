-- Tasks that await a signal or a child run. Such a task is in no lane, unless it has a time-out. Whatever it awaits
-- queues it again, and its next attempt looks at what has come.

-- include workflow/store/lib/entry.lua

-- If the record in this key and field is of a task that awaits something, queues the task in this lane.
local function wake(key, field, name, lane)
  local record = call('HGET', key, field)
  if record and #record == RECORD_SIZE and sub(record, 1, 1) == TASK_AWAITING then
    local _, attempts, _, started = unpack_bytes(RECORD, record)
    call('HSET', key, field, pack_bytes(RECORD, TASK_QUEUED, attempts, 0, started, now))
    push(lane, name)
  end
end

-- If the current run is a child, tells its parent that it has ended or is being deleted. Gives whether the parent has
-- yet to take its result. A child is always watched, so that other runs need not look for a parent.
local function tell_parent()
  local parent = run.watched == 1 and call('HGET', run.key, 'p')
  if not parent then
    return false
  end
  local position, item, lane = string.match(parent, '^(%d+)%.?(%d*) (.*)', ID_SIZE + 1)
  local parent_key = run_prefix .. sub(parent, 1, ID_SIZE)
  local key, field = parent_key, position
  if item ~= '' then
    key, field = parent_key .. ':items:' .. position, item
  end
  local noted, record = unpack(call('HMGET', key, 'k' .. field, field))
  if sub(noted or '', 1, ID_SIZE) ~= run.id then
    return false
  elseif sub(noted, ID_SIZE + 1) == CHILD_TAKEN then
    -- A child that has been mended since it failed its statement is kept for the parent's `resume`.
    return run.status == RUN_FINISHED and sub(record or '', 1, 1) == TASK_FAILED
  elseif sub(call('HGET', parent_key, 'h') or '', 1, 1) == RUN_RUNNING then
    wake(key, field, sub(parent, 1, -#lane - 2), lane)
  end
  return true
end
