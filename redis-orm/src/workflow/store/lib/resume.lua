-- Setting the current run going: starting it if it is prepared, and resuming it if it has ended.

-- include workflow/store/lib/delete.lua

-- Moves a fan-out's cursor back to the start, so that workers claim every item that has not succeeded.
local function rewind(job, counts, attempts, started)
  local total, _, successes = unpack_bytes(FAN_OUT, counts)
  put('f' .. job.position, pack_bytes(FAN_OUT, total, 0, successes, 0))
  put(job.position, pack_bytes(RECORD, TASK_FANNED_OUT, attempts, 0, started, now))
  call('UNLINK', job_key('failed', job.position))
  enqueue(job, run.id .. job.position)
end

-- Workers drop the queue entries of a stopped run, so every open job is queued again.
local function requeue(job, record, counts)
  local state, attempts, deaths, started, due = unpack_bytes(RECORD, record)
  local allowed_to_fail = job.allow_failure and not job.fans_out
  local has_passed = state == TASK_SUCCEEDED or state == TASK_SKIPPED or state == TASK_TIMED_OUT
  if has_passed or state == TASK_FAILED and allowed_to_fail then
    return
  end
  run.open = run.open + 1
  if counts then
    rewind(job, counts, attempts, started)
  elseif state == TASK_FAILED then
    put(job.position, queue_task(job, run.id .. job.position, 0, 0, 0))
  elseif state == TASK_PARKED or state == TASK_AWAITING then
    put(job.position, queue_task(job, run.id .. job.position, attempts, deaths, started))
  elseif state ~= TASK_RUNNING then
    queue_task(job, run.id .. job.position, attempts, deaths, started, state == TASK_DELAYED and due)
  end
end

-- Each job with its record and its fan-out's counts, unless one of those is damaged.
local function read_jobs()
  local jobs = {}
  for position = 0, run.plan.outline.size - 1 do
    local job = run.plan[tostring(position)]
    local record, counts = unpack(call('HMGET', run.key, job.position, 'f' .. job.position))
    record = record_of(run.id .. job.position, record)
    if record and #record < RECORD_SIZE or counts and #counts ~= FAN_OUT_SIZE then
      return nil
    end
    jobs[position + 1] = { job, record, counts }
  end
  return jobs
end

-- Gives an error, and changes nothing, if the run is damaged.
local function resume_run()
  local before, jobs = run.status, read_jobs()
  if not jobs then
    return redis.error_reply('DAMAGED a stored run is damaged')
  elseif before == RUN_STOPPED and run.started == 0 then
    -- It was stopped before it was started, and goes back to waiting for its start.
    run.status, run.ended, run.expires = RUN_PREPARED, 0, 0
    return save()
  end

  -- Handlers that were stopped may still be running, so they end before the graph has another go.
  local in_handlers = before == RUN_STOPPED and run.phase > 1
  run.status, run.open, run.ended, run.expires = RUN_RUNNING, 0, 0, 0
  if not in_handlers then
    run.failed, run.phase = 0, 1
  end
  if run.started == 0 then
    run.started = now
  end

  for i = 1, #jobs do
    local job, record, counts = unpack(jobs[i])
    if in_handlers then
      if record and sub(record, 1, 1) ~= TASK_FAILED then
        requeue(job, record, counts)
      end
    elseif record and not job.is_handler then
      requeue(job, record, counts)
    elseif job.precursors == 0 and not job.is_handler then
      release(job)
    end
  end
  if before == RUN_STOPPED then
    note_leftovers()
  end
  if run.has_job_keys == 1 then
    call('HINCRBY', run.key, 'r', '1')
  end
  advance()
  save()
end
