-- What a running task stores before it ends. Each call but PROGRESS_OUTAGE is safe to repeat.
-- ARGV: layout, task, token, then one of
--   PROGRESS_TOTAL, N                                  sets the number of steps
--   PROGRESS_OUTAGE                                    counts an outage, and gives the count as the checkpoint
--   PROGRESS_CHECKPOINT, STEP                          only gives the step's checkpoint
--   PROGRESS_STEP, STEP, FROM, TO, OCCURRENCE, [N]     moves the checkpoint if it is at FROM
-- A step counts as a success if OCCURRENCE is '', and otherwise as a failure. Its N restores a lost total.
-- Gives nil if the token no longer holds the task; else 1 if the run is still going, and the checkpoint.

-- include workflow/store/lib/tolerant.lua
-- include workflow/store/lib/task.lua

local KEPT_OCCURRENCES = 100000

local token, action = ARGV[3], ARGV[4]
local attempts, deaths, started = held(ARGV[2], token)
if not attempts then
  return false
end

local function count(new_total, successes, failures)
  local field = 'p' .. task.field
  local total, succeeded, failed = -1, 0, 0
  local stored = call('HGET', task.key, field)
  if stored then
    total, succeeded, failed = unpack_bytes(STEPS, stored)
  end
  total = new_total or total < 0 and tonumber(ARGV[9]) or total
  call('HSET', task.key, field, pack_bytes(STEPS, total, succeeded + successes, failed + failures))
end

local function step(key, field, to, occurrence)
  local failed = occurrence == '' and 0 or 1
  count(nil, 1 - failed, failed)
  note_job_keys()
  call('HSET', key, field, to)
  if failed == 1 then
    local errors = job_key('errors', task.job.position)
    if call('RPUSH', errors, occurrence) > KEPT_OCCURRENCES then
      call('LPOP', errors)
    end
  end
  -- A task that gets further is not what killed its earlier workers.
  if deaths > 0 then
    call('HSET', claims, task.name, pack_bytes(HELD, TASK_RUNNING, attempts, 0, started, 0, token))
  end
end

local checkpoint = ''
if action == PROGRESS_TOTAL then
  count(tonumber(ARGV[5]), 0, 0)
elseif action == PROGRESS_OUTAGE then
  checkpoint = tostring(call('HINCRBY', task.key, 'u' .. task.field, '1'))
else
  local key, field = job_key('steps', task.job.position), (task.item or '') .. ':' .. ARGV[5]
  checkpoint = call('HGET', key, field) or ''
  if action == PROGRESS_STEP and checkpoint == ARGV[6] then
    step(key, field, ARGV[7], ARGV[8])
    checkpoint = ARGV[7]
  end
end
return { run.status == RUN_RUNNING and 1 or 0, checkpoint }
