-- Reading runs. A script works on one run and one task at a time, held in `run` and `task`.
-- luacheck: read globals call sub pack_bytes unpack_bytes stem now

local HEADER, HEADER_SIZE = '<c1c12HHBBBBdddd', 53
local RECORD, RECORD_SIZE = '<c1I4Bdd', 22
local FAN = '<I4I4I4I4'
local ID_SIZE, NOTHING = 26, {}

local run_prefix = stem .. ':run:'
local run, task, plans = {}, {}, {}

local function plan_of(graph)
  local plan = plans[graph]
  if plan == nil then
    local stored = call('HGET', stem, 'plan:' .. graph)
    plan = stored and cjson.decode(stored)
    plans[graph] = plan
  end
  return plan
end

-- Makes the run with this header the current one. Gives whether it exists and has not expired.
local function decode(id, key, stored)
  run.id, run.key = id, key
  if not stored or #stored ~= HEADER_SIZE then
    run.status = nil
    return false
  end
  run.status, run.graph, run.open, run.failed, run.phase, run.watched, run.linked, run.sprawls,
    run.started, run.ended, run.ttl, run.expires = unpack_bytes(HEADER, stored)
  run.filed_status, run.filed_expires = run.status, run.expires
  return run.expires == 0 or run.expires > now
end

local function header()
  return pack_bytes(HEADER, run.status, run.graph, run.open, run.failed, run.phase, run.watched,
    run.linked, run.sprawls, run.started, run.ended, run.ttl, run.expires)
end

local function find(id)
  local key = run_prefix .. id
  return decode(id, key, call('HGET', key, 'h'))
end

-- The time, a run's header and some of its fields, unless it is absent.
local function snapshot(id, ...)
  local key = run_prefix .. id
  local values = call('HMGET', key, 'h', ...)
  local stored = table.remove(values, 1)
  -- A header of the wrong size is given all the same, for the caller to report.
  return stored and (decode(id, key, stored) or #stored ~= HEADER_SIZE) and { now, stored, values }
end

-- The key of a job's items, failed items, steps or errors.
local function annex(kind, slot)
  return run.key .. ':' .. kind .. ':' .. slot
end

-- A task's name is its run's id and its job's slot, and for an item a dot and the item's position.
-- Makes it the current task, and gives its run's header, its record, and then its item or the fields
-- that `reads` lists for its slot.
local function fetch(name, reads)
  local id, slot, item = sub(name, 1, ID_SIZE), sub(name, ID_SIZE + 1), nil
  local dot = #slot > 2 and string.find(slot, '.', 1, true)
  if dot then
    slot, item = sub(slot, 1, dot - 1), sub(slot, dot + 1)
  end
  run.id, run.key = id, run_prefix .. id
  task.name, task.slot, task.item = name, slot, item
  task.key, task.field = item and annex('items', slot) or run.key, item or slot
  if not item then
    return call('HMGET', run.key, 'h', slot, unpack(reads and reads[slot] or NOTHING))
  end
  return { call('HGET', run.key, 'h'), unpack(call('HMGET', task.key, item, reads and 'v' .. item or item)) }
end

-- Makes a task and its run the current ones, and gives its record.
local function locate(name)
  local values = fetch(name)
  run.plan = decode(run.id, run.key, values[1]) and plan_of(run.graph)
  task.job = run.plan and run.plan.jobs[task.slot]
  return run.plan and values[2]
end

-- The record of a task, if the claim with this token still holds it.
local function held(name, token)
  local record = locate(name)
  return record and sub(record, RECORD_SIZE + 1) == token and record
end
