-- Moving the current run forward. Writes to its hash gather until `save`.

-- include workflow/store/lib/waking.lua

-- A job whose worker has died this often is a suspect. A worker runs one at a time, so that the next death
-- can be put down to it.
local SUSPECT = 2
local FAILURE_PHASE = 2

local writes, written = {}, 0

local function put(field, value)
  writes[written + 1], writes[written + 2] = field, value
  written = written + 2
end

-- Writes the header and what has gathered, and keeps the indexes and the expiry in step.
local function save()
  call('HSET', run.key, 'h', header(), unpack(writes, 1, written))
  written = 0
  if run.status ~= run.stored_status then
    local link = run.linked == 1 and call('HGET', run.key, 'l')
    index_run('ZREM', run.stored_status, link)
    index_run('ZADD', run.status, link)
  end
  if run.expires ~= run.stored_expires then
    if run.expires > 0 then
      add_timed(LANE_EXPIRY, run.expires, run.id)
    else
      remove_timed(LANE_EXPIRY, run.id)
    end
  end
end

-- Queues a task, at once or for the time `due`, and gives its record.
local function queue_task(job, name, attempts, deaths, started, due)
  if deaths >= SUSPECT then
    due = nil
    push(lane_of(LANE_SUSPECTS, job), name, run.started)
  else
    enqueue(job, name, due)
  end
  return pack_bytes(RECORD, due and TASK_DELAYED or TASK_QUEUED, attempts, deaths, started, due or now)
end

-- Forgets the writes to the current run that have not been saved.
local function discard()
  written = 0
end

-- Queues a job that has nothing left to wait for.
local function release(job)
  run.open = run.open + 1
  local record, due = ready_record(job)
  put(job.position, record)
  enqueue(job, run.id .. job.position, due)
end

-- Starts the ttl of a run that has ended. That of a child starts once its parent has its result.
local function start_ttl()
  local ttl = run.status ~= RUN_FINISHED and tonumber(call('HGET', run.key, 't')) or run.ttl
  run.expires = not tell_parent() and ttl >= 0 and now + ttl or 0
end

local function end_run(status)
  run.status, run.ended = status, now
  start_ttl()
  if run.watched == 1 then
    publish(stem, 'ended', run.id)
  end
end

-- A handler that ran before a `resume` keeps what it left until it is released again.
local function forget_earlier_go(position)
  if call('HDEL', run.key, position) > 0 then
    call('HDEL', run.key, 'o' .. position, 'e' .. position, 'p' .. position, 'f' .. position, 'k' .. position)
    unlink_job_keys(position)
  end
end

-- Once nothing is open, goes from the graph to `on failure`, to `finally`, and to the end.
local function advance()
  if run.open > 0 or run.status ~= RUN_RUNNING then
    return
  end
  local phases = run.plan.outline.phases
  for phase = run.phase + 1, #phases do
    local positions = phases[phase]
    if positions[1] and (phase ~= FAILURE_PHASE or run.failed > 0) then
      run.phase = phase
      for i = 1, #positions do
        forget_earlier_go(positions[i])
        release(run.plan[positions[i]])
      end
      return
    end
  end
  end_run(run.failed > 0 and RUN_FAILED or RUN_FINISHED)
end

-- Gives how many of the jobs that this one comes after have passed, with one more.
local function count_precursor(job)
  local passed = (call('HGET', run.key, 'w' .. job.position) or 0) + 1
  put('w' .. job.position, passed)
  return passed
end

-- A job has ended. If it passed, each job that waited only for it is released.
local function conclude(job, passed)
  run.open = run.open - 1
  if not passed then
    run.failed = run.failed + 1
  else
    local followers = job.followers
    for i = 1, #followers do
      local follower = run.plan[followers[i]]
      if follower.precursors == 1 or count_precursor(follower) == follower.precursors then
        release(follower)
      end
    end
  end
  advance()
end
