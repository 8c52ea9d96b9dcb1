-- Reading tasks. A script works on one at a time, held in `task`.
-- luacheck: read globals call sub unpack_bytes run_prefix plans plan_of decode
-- luacheck: globals run

-- A running task's record ends with its claim's token.
local HELD, RECORD_SIZE, HELD_SIZE = '<c1I4Bddc12', 22, 34
local FAN, FAN_SIZE = '<I4I4I4I4', 16
local ID_SIZE = 26

local task = { name = false, slot = false, item = false, key = false, field = false, job = false }

-- The key of a job's items, failed items, steps or errors.
local function annex(kind, slot)
  return run.key .. ':' .. kind .. ':' .. slot
end

-- A task's name is its run's id and its job's slot, and for an item a dot and the item's position.
-- Makes it the current task, and gives its run's header and its record. Given its `plan`, it also gives
-- what comes with its claim: its item, or the fields that its job reads.
local function fetch(name, plan)
  local id, slot = sub(name, 1, ID_SIZE), sub(name, ID_SIZE + 1)
  local key, dot = run_prefix .. id, #slot > 2 and string.find(slot, '.', 1, true)
  run.id, run.key, task.name = id, key, name
  if dot then
    local item = sub(slot, dot + 1)
    task.slot = sub(slot, 1, dot - 1)
    task.item, task.key, task.field = item, annex('items', task.slot), item
    return { call('HGET', key, 'h'), unpack(call('HMGET', task.key, item, plan and 'v' .. item or item)) }
  end
  task.slot, task.item, task.key, task.field = slot, false, key, slot
  local job = plan and plan[slot]
  return job and call('HMGET', key, 'h', slot, unpack(job.reads)) or call('HMGET', key, 'h', slot)
end

-- Makes the current task's run, with this header, the current one. Gives its job if the run is there.
local function enter(stored)
  local plan = decode(stored) and (plans[run.graph] or plan_of(run.graph))
  local job = plan and plan[task.slot]
  run.plan, task.job = plan, job
  return job
end

-- Makes a task the current one. If the claim with this token still holds it, gives its attempts, the
-- workers that it has lost and when it started.
local function held(name, token)
  local values = fetch(name)
  local record = values[2]
  if record and #record == HELD_SIZE then
    local _, attempts, deaths, started, _, holder = unpack_bytes(HELD, record)
    if holder == token and enter(values[1]) then
      return attempts, deaths, started
    end
  end
end
