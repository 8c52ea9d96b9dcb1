-- Reading tasks. A script works on one at a time, held in `task`.

-- include workflow/store/lib/run.lua
-- include workflow/store/lib/plan.lua

-- `key` and `field` say where its record is: in the run's hash for a job, and in the job's items for an item.
local task = { name = false, position = false, item = false, key = false, field = false, job = false }

-- A task's name is its run's id and its job's position, and for an item a dot and the item's position.
-- This makes it the current task, and gives its run's header and its record. Given its `plan`, it also
-- gives what is sent with its claim: its item, or the fields that its job reads.
local function fetch(name, plan)
  local id, position = sub(name, 1, ID_SIZE), sub(name, ID_SIZE + 1)
  local key, dot = run_prefix .. id, #position > 2 and string.find(position, '.', 1, true)
  run.id, run.key, task.name = id, key, name
  if dot then
    local item = sub(position, dot + 1)
    task.position = sub(position, 1, dot - 1)
    task.item, task.key, task.field = item, job_key('items', task.position), item
    return { call('HGET', key, 'h'), unpack(call('HMGET', task.key, item, plan and 'v' .. item or item)) }
  end
  task.position, task.item, task.key, task.field = position, false, key, position
  local job = plan and plan[position]
  return job and call('HMGET', key, 'h', position, unpack(job.reads)) or call('HMGET', key, 'h', position)
end

-- Takes the header that `fetch` gave as the current run's. Gives the task's job, if the run is there.
local function enter(stored)
  local plan = decode(stored) and (plans[run.graph] or plan_of(run.graph))
  local job = plan and plan[task.position]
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
