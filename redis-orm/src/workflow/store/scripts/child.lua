-- An attempt at a `start` statement. The task's field `k` has its child's id, and after that CHILD_TAKEN once the task
-- has its result, or else how often the parent had been resumed when it last looked.
-- ARGV: layout, task, token. Then either nothing, to look at the child and give up the claim if it is still going;
--   or a verdict and its detail, to record the child's result.
-- Gives nil if the token no longer holds the task; else 1 if the run is still going, and one of the FOUND_ constants
-- with the child's id, graph and status.

-- include workflow/store/lib/results.lua
-- include workflow/store/lib/resume.lua

local token, verdict = ARGV[3], ARGV[4]
if not held(ARGV[2], token) then
  return false
elseif run.status ~= RUN_RUNNING and not verdict then
  return { 0, { FOUND_GOING, '', '', '' } }
end

local key, field = task.key, 'k' .. task.field
local noted = call('HGET', key, field) or ''
local child, standing = sub(noted, 1, ID_SIZE), sub(noted, ID_SIZE + 1)
local resumes = call('HGET', run.key, 'r') or ''

-- Makes the child the current run, and gives whether it is there.
local function find_child()
  run.plan = child ~= '' and find(child) and plan_of(run.graph)
  return run.plan and run.plan.outline
end

local function has_ended()
  return run.status ~= RUN_RUNNING
end

local function reply(found)
  commit()
  return { 1, { found, child, run.graph or '', run.status or '' } }
end

if verdict then
  call('HSET', key, field, child .. CHILD_TAKEN)
  record_verdict(token, verdict, ARGV[5])
  if find_child() and has_ended() then
    start_ttl()
    save()
  end
  return reply(FOUND_GOING)
elseif not find_child() then
  return reply(child ~= '' and standing == resumes and FOUND_DELETED or FOUND_NONE)
end

-- A child that failed or stopped before its parent was resumed has another go.
if standing ~= resumes then
  local damage = has_ended() and run.status ~= RUN_FINISHED and resume_run()
  if damage then
    return damage
  end
  call('HSET', key, field, child .. resumes)
end
if has_ended() then
  return reply(FOUND_ENDED)
end
record_verdict(token, VERDICT_AWAITING, '')
return reply(FOUND_GOING)
