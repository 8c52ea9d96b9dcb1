-- Removing runs, and what they leave in lanes.
-- luacheck: read globals call sub stem run annex fetch enter peek drop remove_timed file publish

local function unlink_annexes(slot)
  return call('UNLINK', annex('items', slot), annex('failed', slot), annex('steps', slot), annex('errors', slot))
end

-- Takes the current run's jobs out of the delayed lanes. Gives the number of commands that it took.
local function cancel_delays()
  local size = run.plan.outline.size
  for position = 0, size - 1 do
    local slot = tostring(position)
    remove_timed('d' .. run.plan[slot].queue, run.id .. slot)
  end
  return size
end

-- Removes the current run. Gives a measure of the work that it took, and the number of keys removed.
local function purge()
  local work, keys = 3, 1
  local link, once = unpack(call('HMGET', run.key, 'l', 'k'))
  if once and call('HGET', stem .. ':once', once) == run.id then
    call('HDEL', stem .. ':once', once)
  end
  if run.sprawls == 1 then
    local size = run.plan.outline.size
    for position = 0, size - 1 do
      keys = keys + unlink_annexes(position)
    end
    work = work + size
  end
  if run.status == 'r' then
    work = work + cancel_delays()
  end
  if run.expires > 0 then
    remove_timed('x', run.id)
  end
  file('ZREM', run.status, link)
  call('UNLINK', run.key)
  if run.watched == 1 then
    publish('ended', run.id)
  end
  return work, keys
end

-- Drops up to `limit` tasks of stopped and deleted runs from the head of a lane. Gives how many.
local function trim(lane, limit)
  local dropped = 0
  while dropped < limit do
    local name = peek(lane, 1, '+inf')[1]
    if not name or enter(fetch(name)[1]) and run.status == 'r' then
      break
    end
    drop(lane, 1)
    dropped = dropped + 1
  end
  return dropped
end
