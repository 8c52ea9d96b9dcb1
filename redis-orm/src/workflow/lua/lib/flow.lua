-- Moving the current run forward. Writes to its hash gather until `save`.
-- luacheck: read globals call pack_bytes now RECORD header push add_timed remove_timed publish
-- luacheck: read globals file enqueue readied
-- luacheck: globals run

-- A job whose worker has died this often runs alone, so that the next death is known to be its doing.
local SUSPECT = 2
local FAILURE_PHASE = 2

local writes, written = {}, 0

local function put(field, value)
  writes[written + 1], writes[written + 2] = field, value
  written = written + 2
end

local function save()
  call('HSET', run.key, 'h', header(), unpack(writes, 1, written))
  written = 0
  if run.status ~= run.filed_status then
    local link = run.linked == 1 and call('HGET', run.key, 'l')
    file('ZREM', run.filed_status, link)
    file('ZADD', run.status, link)
  end
  if run.expires ~= run.filed_expires then
    if run.expires > 0 then
      add_timed('x', run.expires, run.id)
    else
      remove_timed('x', run.id)
    end
  end
end

-- Queues a task, at once or for the time `due`, and gives its record.
local function schedule(job, name, attempts, deaths, started, due)
  if deaths >= SUSPECT then
    due = nil
    push('a' .. job.queue, name)
  else
    enqueue(job, name, due)
  end
  return pack_bytes(RECORD, due and 'D' or 'P', attempts, deaths, started, due or now)
end

-- A turn may ask for the next job that is released into a `lane`. That job gets `record` in place of
-- a place in the lane, and the `job` is left here.
local handover = { lane = false, record = false, job = false }

-- Forgets the writes to the current run that have not been saved.
local function discard()
  written, handover.job = 0, false
end

local function release(job)
  run.open = run.open + 1
  if job.ready == handover.lane and job.delay == 0 and run.status == 'r' then
    handover.lane, handover.job = false, job
    return put(job.slot, handover.record)
  end
  local record, due = readied(job)
  put(job.slot, record)
  enqueue(job, run.id .. job.slot, due)
end

local function close(status)
  run.status, run.ended = status, now
  if run.ttl >= 0 then
    run.expires = now + run.ttl
  end
  if run.watched == 1 then
    publish('ended', run.id)
  end
end

-- Once nothing is open, goes from the graph to `on failure`, to `finally`, and to the end.
local function advance()
  if run.open > 0 or run.status ~= 'r' then
    return
  end
  local phases = run.plan.outline.phases
  for phase = run.phase + 1, #phases do
    local slots = phases[phase]
    if slots[1] and (phase ~= FAILURE_PHASE or run.failed > 0) then
      run.phase = phase
      for i = 1, #slots do
        release(run.plan[slots[i]])
      end
      return
    end
  end
  close(run.failed > 0 and 'f' or 'd')
end

-- Gives how many of the job's parents have passed, with one more.
local function count_parent(job)
  local passed = (call('HGET', run.key, 'w' .. job.slot) or 0) + 1
  put('w' .. job.slot, passed)
  return passed
end

-- A job has ended. If it passed, each job that waited only for it is released.
local function conclude(job, passed)
  run.open = run.open - 1
  if not passed then
    run.failed = run.failed + 1
  else
    local children = job.children
    for i = 1, #children do
      local child = run.plan[children[i]]
      if child.parents == 1 or count_parent(child) == child.parents then
        release(child)
      end
    end
  end
  advance()
end
