-- Creates the child of a `start` statement, in its parent's partition, and gives up the task's claim.
-- ARGV: layout, task, token, the child's graph and packed options, its id, its input, and its links or ''.
-- Gives nil if the token no longer holds the task; else 1 if the run is still going, and 1 unless it is nested too deep.

-- include workflow/store/lib/results.lua
-- include workflow/store/lib/create.lua

local token, graph, options, child = ARGV[3], ARGV[4], read_options(ARGV[5]), ARGV[6]
if not held(ARGV[2], token) then
  return false
elseif run.status ~= RUN_RUNNING then
  return { 0, 1 }
elseif not plan_of(graph).outline then
  return redis.error_reply('NOGRAPH the graph is not stored')
end
local depth = (tonumber(call('HGET', run.key, 'n')) or 0) + 1
if depth > DEEPEST_CHILD then
  return { 1, 0 }
end

options.priority, options.watched = run.priority, 1
local fields = { 'p', task.name .. ' ' .. lane_of(LANE_READY, task.job), 'n', depth }
note_job_keys()
call('ZADD', run.key .. ':children', '0', child)
call('HSET', task.key, 'k' .. task.field, child .. (call('HGET', run.key, 'r') or ''))
record_verdict(token, VERDICT_AWAITING, '')
create_runs(graph, options, fields, 6)
commit()
return { 1, 1 }
