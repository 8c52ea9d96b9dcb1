-- Moving the current run forward. Writes to its hash gather until `save`.
-- luacheck: read globals call pack_bytes stem now RECORD header batch push add_timed remove_timed publish
-- luacheck: globals run

-- A job whose worker has died this often runs alone, so that the next death is known to be its doing.
local SUSPECT = 2
local FAILURE_PHASE, LAST_PHASE = 2, 3

local writes, written = {}, 0

local function put(field, value)
  writes[written + 1], writes[written + 2] = field, value
  written = written + 2
end

-- A script changes a run's status at most once, and flushes index changes only after the last.
local filings = { ZADD = {}, ZREM = {} }

local function file(command, status, link)
  local index = link and run.plan.name .. status .. ':' .. link or run.plan.name .. status
  local arguments = filings[command][index]
  if not arguments then
    arguments = batch(command, stem .. ':runs:' .. index)
    filings[command][index] = arguments
  end
  local count = #arguments
  if command == 'ZADD' then
    arguments[count + 1], arguments[count + 2] = '0', run.id
  else
    arguments[count + 1] = run.id
  end
  if link then
    file(command, status)
  end
end

local function tell_watchers()
  if run.watched == 1 then
    publish('ended', run.id)
  end
end

local function save()
  call('HSET', run.key, 'h', header(), unpack(writes, 1, written))
  written = 0
  if run.status ~= run.filed_status then
    local link = run.linked == 1 and call('HGET', run.key, 'l')
    if run.filed_status then
      file('ZREM', run.filed_status, link)
    end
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

-- Notes that the current run has keys beside its hash.
local function sprawl()
  if run.sprawls == 0 then
    run.sprawls = 1
    save()
  end
end

-- Queues a task, at once or for the time `due`, and gives its record.
local function schedule(job, name, attempts, deaths, started, due)
  if due and deaths < SUSPECT then
    add_timed('d' .. job.queue, due, name)
    return pack_bytes(RECORD, 'D', attempts, deaths, started, due)
  end
  push((deaths < SUSPECT and 'r' or 'a') .. job.queue, name)
  return pack_bytes(RECORD, 'P', attempts, deaths, started, now)
end

local QUEUED = pack_bytes(RECORD, 'P', 0, 0, 0, now)

-- A turn may ask for the next job that is released into `queue`. That job gets `record` in place of
-- a place in the queue, and its `slot` is left here.
local handover = {}

local function release(job, at)
  run.open = run.open + 1
  if at or job.delay then
    put(job.slot, schedule(job, run.id .. job.slot, 0, 0, 0, (at or now) + (job.delay or 0)))
  elseif job.queue == handover.queue and run.status == 'r' then
    handover.queue, handover.slot = nil, job.slot
    put(job.slot, handover.record)
  else
    push('r' .. job.queue, run.id .. job.slot)
    put(job.slot, QUEUED)
  end
end

local function release_phase(at)
  local slots = run.plan.phases[run.phase]
  for i = 1, #slots do
    release(run.plan.jobs[slots[i]], at)
  end
end

local function close(status)
  run.status, run.ended = status, now
  if run.ttl >= 0 then
    run.expires = now + run.ttl
  end
  tell_watchers()
end

-- Once nothing is open, goes from the graph to `on failure`, to `finally`, and to the end.
local function advance()
  while run.open == 0 and run.status == 'r' do
    if run.phase == LAST_PHASE then
      close(run.failed > 0 and 'f' or 'd')
    else
      run.phase = run.phase + 1
      if run.phase ~= FAILURE_PHASE or run.failed > 0 then
        release_phase()
      end
    end
  end
end

-- A job has ended. If it passed, each job that waited only for it is released.
local function conclude(job, passed)
  run.open = run.open - 1
  if not passed then
    run.failed = run.failed + 1
  elseif job.next then
    for i = 1, #job.next do
      local child = run.plan.jobs[job.next[i]]
      if not child.parents or call('HINCRBY', run.key, 'w' .. child.slot, '1') == child.parents then
        release(child)
      end
    end
  end
  advance()
end
