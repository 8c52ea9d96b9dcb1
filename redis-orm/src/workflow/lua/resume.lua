-- Sets a run going, if its status is among those given.
-- ARGV: layout, id, the statuses. Gives the status that it had, or nil if it is absent.
-- luacheck: read globals call sub pack_bytes unpack_bytes now RECORD FAN find plan_of annex push commit
-- luacheck: read globals put save schedule release advance unlink_annexes RECORD_SIZE FAN_SIZE
-- luacheck: globals run

run.plan = find(ARGV[2]) and plan_of(run.graph)
if not (run.plan and run.plan.outline) then
  return false
end
local before = run.status
if not string.find(ARGV[3], before, 1, true) then
  return before
end

-- A run that was stopped before it was started goes back to waiting for its start.
if before == 's' and run.started == 0 then
  run.status, run.ended, run.expires = 'p', 0, 0
  save()
  commit()
  return before
end

local jobs = {}
for position = 0, run.plan.outline.size - 1 do
  local job = run.plan[tostring(position)]
  local record, fan = unpack(call('HMGET', run.key, job.slot, 'f' .. job.slot))
  if record and #record < RECORD_SIZE or fan and #fan ~= FAN_SIZE then
    return redis.error_reply('DAMAGED a stored run is damaged')
  end
  jobs[position + 1] = { job, record, fan }
end

-- The cursor starts again, and deals every item that has not succeeded.
local function redeal(job, fan, attempts, started)
  local total, _, successes = unpack_bytes(FAN, fan)
  put('f' .. job.slot, pack_bytes(FAN, total, 0, successes, 0))
  put(job.slot, pack_bytes(RECORD, 'X', attempts, 0, started, now))
  call('UNLINK', annex('failed', job.slot))
  push(job.ready, run.id .. job.slot)
end

-- Workers drop the queue entries of a stopped run, so every open job is queued again.
local function revive(job, record, fan)
  local state, attempts, deaths, started, due = unpack_bytes(RECORD, record)
  if state == 'S' or state == 'K' or state == 'F' and job.lenient and not job.fan then
    return
  end
  run.open = run.open + 1
  if fan then
    redeal(job, fan, attempts, started)
  elseif state == 'F' then
    put(job.slot, schedule(job, run.id .. job.slot, 0, 0, 0))
  elseif state ~= 'R' then
    schedule(job, run.id .. job.slot, attempts, deaths, started, state == 'D' and due)
  end
end

-- Handlers that were stopped may still be running, so they end before the graph has another go.
local in_handlers = before == 's' and run.phase > 1
run.status, run.open, run.ended, run.expires = 'r', 0, 0, 0
if not in_handlers then
  run.failed, run.phase = 0, 1
end
if run.started == 0 then
  run.started = now
end

for i = 1, #jobs do
  local job, record, fan = unpack(jobs[i])
  local slot = job.slot
  if in_handlers then
    if record and sub(record, 1, 1) ~= 'F' then
      revive(job, record, fan)
    end
  elseif job.handler then
    call('HDEL', run.key, slot, 'o' .. slot, 'e' .. slot, 'p' .. slot, 'f' .. slot)
    unlink_annexes(slot)
  elseif record then
    revive(job, record, fan)
  elseif job.parents == 0 then
    release(job)
  end
end
advance()
save()
commit()
return before
