-- Fires a schedule: moves it on to its next tick and starts its run, in one step.
-- ARGV: those of start.lua for one run, and then, packed: the schedule's name, and whether runs may
--   overlap. Then the schedule's digest and next tick as the caller read them, the tick to fire, and the one after
--   it. With no tick, it starts the run now and leaves the ticks alone.
-- Gives nil.

-- include workflow/store/lib/create.lua
-- include workflow/store/lib/schedule.lua

-- Gives whether the run is to be started, and the reply.
local function admit(name, may_overlap, digest, read_next, tick, following)
  local key = schedule_key(name)
  local stored_digest, stored_next, floor, is_held, declared, last =
    unpack(call('HMGET', key, 'digest', 'next', 'floor', 'paused', 'declared', 'run'))
  if tick and (stored_digest ~= digest or tonumber(stored_next) ~= read_next) then
    return false, false
  elseif not stored_digest then
    return false, redis.error_reply('NOSCHEDULE it was removed')
  elseif not plan_of(ARGV[2]).outline then
    return false, redis.error_reply('NOGRAPH the graph is not stored')
  end
  local is_busy = not may_overlap and last and find(last) and (run.status == RUN_RUNNING or run.status == RUN_PREPARED)
  if not tick and is_busy then
    return false, redis.error_reply('OVERLAP ' .. last)
  elseif tick then
    call('HSET', key, 'next', whole(following))
    call('HDEL', key, 'error')
    if declared ~= '1' and not is_held then
      add_timed(LANE_SCHEDULES, following, name)
    end
    -- Ticks up to the floor have been fired already, or fell in a pause.
    if is_held or tick <= (tonumber(floor) or 0) then
      return false, false
    elseif is_busy then
      call('HINCRBY', key, 'skipped', '1')
      call('HSET', key, 'error', 'the last tick was skipped, since run ' .. last .. ' had not ended')
      return false, false
    end
    call('HSET', key, 'floor', whole(tick), 'tick', whole(tick))
  end
  call('HSET', key, 'run', ARGV[4])
  return true, false
end

local is_admitted, reply = admit(cmsgpack.unpack(table.remove(ARGV)))
if is_admitted then
  create_runs(ARGV[2], read_options(ARGV[3]), {}, 4)
end
commit()
return reply
