-- Stores a schedule, or replaces the one with its name. If the recurrence is as it was, so is the next tick.
-- ARGV: layout, the name, a graph, the spec, the inputs, the recurrence, a digest of those three, the first tick,
--   1 if it is declared in an attribute, and the workflow's version. Gives its fields.

-- include workflow/store/lib/plan.lua
-- include workflow/store/lib/writes.lua
-- include workflow/store/lib/schedule.lua

local name, graph, spec, inputs, recurrence, digest, first, declared, version = unpack(ARGV, 2)
local key = schedule_key(name)

local was_declared, old_recurrence, old_next, is_held, old_version =
  unpack(call('HMGET', key, 'declared', 'recurrence', 'next', 'paused', 'version'))
if was_declared and was_declared ~= declared then
  return redis.error_reply('TAKEN the name is that of the other kind of schedule')
elseif not plan_of(graph).outline then
  return redis.error_reply('NOGRAPH the graph is not stored')
end

local due = old_recurrence == recurrence and tonumber(old_next) or tonumber(first)
-- That tells a `clear` under way to leave the partition's keys.
call('HDEL', stem, 'clearing')
call('HSET', key, 'spec', spec, 'inputs', inputs, 'digest', digest, 'recurrence', recurrence, 'next', whole(due))
call('HSET', key, 'declared', declared, 'version', version)
call('HDEL', key, 'error')
if old_version ~= version then
  -- No worker may be left that can end a run of another version, so that run must not hold up the ticks.
  call('HDEL', key, 'run')
end
call('ZADD', schedules, '0', name)
if declared ~= '1' and not is_held then
  add_timed(LANE_SCHEDULES, due, name)
end
commit()
return schedule_fields(name)
