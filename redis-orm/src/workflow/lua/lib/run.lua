-- Reading runs. A script works on one run and one task at a time, held in `run` and `task`.
-- luacheck: read globals call sub unpack_bytes stem now

local HEADER, HEADER_SIZE = '<c1c12HHBBBBdddd', 53
local RECORD, RECORD_SIZE = '<c1I4Bdd', 22
local FAN = '<I4I4I4I4'
local ID_SIZE = 26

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
local function decode(id, key, header)
  run.id, run.key = id, key
  if not header or #header ~= HEADER_SIZE then
    run.status = nil
    return false
  end
  run.status, run.graph, run.open, run.failed, run.phase, run.watched, run.linked, run.sprawls,
    run.started, run.ended, run.ttl, run.expires = unpack_bytes(HEADER, header)
  run.filed_status, run.filed_expires = run.status, run.expires
  return run.expires == 0 or run.expires > now
end

local function find(id)
  local key = run_prefix .. id
  return decode(id, key, call('HGET', key, 'h'))
end

-- The key of a job's items, failed items, steps or errors.
local function annex(kind, slot)
  return run.key .. ':' .. kind .. ':' .. slot
end

-- A task's name is its run's id and its job's slot, and for an item a dot and the item's position.
local function split(name)
  local slot = sub(name, ID_SIZE + 1)
  local dot = #slot > 2 and string.find(slot, '.', 1, true)
  if dot then
    return sub(name, 1, ID_SIZE), sub(slot, 1, dot - 1), sub(slot, dot + 1)
  end
  return sub(name, 1, ID_SIZE), slot
end

-- Makes a task and its run the current ones, and gives its record.
local function locate(name)
  local id, slot, item = split(name)
  local plan = find(id) and plan_of(run.graph)
  if not plan then
    return false
  end
  run.plan, task.name, task.job, task.item = plan, name, plan.jobs[slot], item
  task.key, task.field = item and annex('items', slot) or run.key, item or slot
  return call('HGET', task.key, task.field)
end

-- The record of a task, if the claim with this token still holds it.
local function held(name, token)
  local record = locate(name)
  return record and sub(record, RECORD_SIZE + 1) == token and record
end
