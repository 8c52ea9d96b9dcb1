-- Reading tasks. A script works on one at a time, held in `task`.

-- include workflow/store/lib/run.lua
-- include workflow/store/lib/plan.lua

-- `key` and `field` say where its record is: in the run's hash for a job, and in the job's items for an item.
local task = { name = false, position = false, item = false, key = false, field = false, job = false }

-- A task's name is its run's id and its job's position, and for an item a dot and the item's position.
-- This makes it the current task, and reads nothing.
local function locate(name)
  local this, id, position = task, sub(name, 1, ID_SIZE), sub(name, ID_SIZE + 1)
  local key, dot = run_prefix .. id, #position > 2 and string.find(position, '.', 1, true)
  run.id, run.key, this.name = id, key, name
  if dot then
    this.position, this.item = sub(position, 1, dot - 1), sub(position, dot + 1)
    this.key, this.field = job_key('items', this.position), this.item
  else
    this.position, this.item, this.key, this.field = position, false, key, position
  end
end

-- Makes a task the current one, and gives its run's header and the record that the run has of it. Given its `plan`,
-- it also gives what is sent with its claim: its item, or the fields that its job reads.
local function fetch(name, plan)
  locate(name)
  local item, position = task.item, task.position
  if item then
    return { call('HGET', run.key, 'h'), unpack(call('HMGET', task.key, item, plan and 'v' .. item or item)) }
  end
  local job = plan and plan[position]
  return job and call('HMGET', run.key, 'h', position, unpack(job.reads)) or call('HMGET', run.key, 'h', position)
end

-- A task's record, given the one that its run has. While it runs, the one in `claims` stands in for that.
local function record_of(name, stored)
  return call('HGET', claims, name) or stored
end

-- Takes the header that `fetch` gave as the current run's. Gives the task's job, if the run is there.
local function enter(stored)
  local plan = decode(stored) and (plans[run.graph] or plan_of(run.graph))
  local job = plan and plan[task.position]
  run.plan, task.job = plan, job
  return job
end

-- Makes a task the current one. If the claim with this token still holds it, gives its attempts, the workers that
-- it has lost and when it started. `record` is what `claims` has of it, if the caller has read that.
local function held(name, token, record)
  locate(name)
  record = record or record_of(name, call('HGET', task.key, task.field))
  if record and #record == HELD_SIZE then
    local _, attempts, deaths, started, _, holder = unpack_bytes(HELD, record)
    if holder == token and enter(call('HGET', run.key, 'h')) then
      return attempts, deaths, started
    end
  end
end
