-- Records the results of a worker's finished tasks, and then claims new tasks for it.
-- ARGV: layout, the claim's token, the lease, how many to claim, 1 to ignore delays, the number of lanes,
--   their names in order, then groups of results.
--   A group is a lease, how many tasks it claimed, 1 if the worker has no more of them, the number of
--   results, and for each its task, its verdict and its detail.
-- Gives the claims of each lane, and the directory. A lane's claims are their tasks joined by spaces,
-- then for each its attempt, and its item or the values of the fields that it reads.

-- include workflow/store/lib/results.lua

local token, room, lane_count = ARGV[2], tonumber(ARGV[4]), tonumber(ARGV[6])
local due_by = ARGV[5] == '1' and '+inf' or now

local FIRST_ATTEMPT = pack_bytes(HELD, TASK_RUNNING, 1, 0, now, 0, token)
local byte, RUNNING_BYTE = string.byte, string.byte(RUN_RUNNING)

-- What one call may spend on claims, in tasks looked at and in bytes read.
local effort, bytes = 256, 2 ^ 20

-- The names of the tasks claimed from the current lane, the reply for that lane, and the length of each.
local names, reply, claimed, reply_length = {}, { '' }, 0, 1

local function may_claim()
  return room > 0 and effort > 0 and bytes > 0
end

-- Adds a task to the reply, with `values` from `first` on.
local function add_claim(name, attempt, values, first)
  local at = reply_length + 1
  claimed, room = claimed + 1, room - 1
  names[claimed], reply[at] = name, attempt
  for i = first, #values do
    local value = values[i]
    at = at + 1
    reply[at], bytes = value, value and bytes - #value or bytes
  end
  reply_length = at
end

local function claim(name, key, field, attempts, deaths, values, first)
  local record = attempts + deaths == 0 and FIRST_ATTEMPT
  call('HSET', key, field, record or pack_bytes(HELD, TASK_RUNNING, attempts + 1, deaths, now, 0, token))
  add_claim(name, attempts + 1, values, first)
end

-- A fan-out has one entry in its lane, which goes to the back for as long as it has unclaimed items.
local function claim_items(job)
  local key, field = job_key('items', job.position), 'f' .. job.position

  -- After a `resume` the cursor passes every item again, and meets some that have a record.
  local function claim_item(item)
    local name, values = task.name .. '.' .. item, call('HMGET', key, item, 'v' .. item)
    if not values[1] then
      return claim(name, key, item, 0, 0, values, 2)
    end
    local state, attempts, deaths, started, due = unpack_bytes(RECORD, values[1])
    if state == TASK_QUEUED or state == TASK_DELAYED then
      schedule(job, name, attempts, deaths, started, state == TASK_DELAYED and due)
    elseif state == TASK_FAILED and not call('ZSCORE', job_key('failed', job.position), item) then
      claim(name, key, item, 0, 0, values, 2)
    end
    bytes = bytes - #(values[2] or '')
  end

  local total, cursor, successes, failures = unpack_bytes(FAN_OUT, call('HGET', run.key, field))
  while cursor < total and may_claim() do
    claim_item(string.format('%d', cursor))
    cursor, effort = cursor + 1, effort - 1
  end
  call('HSET', run.key, field, pack_bytes(FAN_OUT, total, cursor, successes, failures))
  if cursor < total then
    push(job.ready, task.name)
  end
end

-- An entry whose task is not in the state that its lane stands for is left over, and is dropped.
local function consider(name, expected, plan)
  local values = fetch(name, plan)
  if values[2] and byte(values[1] or '') == RUNNING_BYTE and plan[task.position] then
    local state, attempts, deaths = unpack_bytes(RECORD_START, values[2])
    if state == expected then
      return claim(name, task.key, task.field, attempts, deaths, values, 3)
    elseif state == TASK_FANNED_OUT and enter(values[1]) then
      return claim_items(task.job)
    end
  end
  for i = 3, #values do
    bytes = bytes - #(values[i] or '')
  end
end

-- Claims as many of a lane's tasks as there is room for, under one lease. Gives the reply for that lane.
local function claim_from(lane)
  local expected = sub(lane, 1, 1) == LANE_DELAYED and TASK_DELAYED or TASK_QUEUED
  local plan = plan_of(sub(lane, 2, FINGERPRINT_SIZE + 1))
  while may_claim() do
    local asked = room
    local entries, used = peek(lane, asked, due_by), 0
    while used < #entries and may_claim() do
      used, effort = used + 1, effort - 1
      isolate(consider, entries[used], expected, plan)
    end
    drop(lane, used)
    if #entries < asked then
      break
    end
  end
  if claimed == 0 then
    return { '' }
  end
  local lease, answer = token .. lane, reply
  answer[1] = table.concat(names, ' ')
  local leases, ends = lease_lane(lease), math.ceil(now + ARGV[3])
  call('ZADD', lane_key(leases), ends, lease)
  -- The directory may go on showing a lease that has ended. That brings a sweep, which corrects it.
  call('ZADD', directory, 'LT', ends, leases)
  touched[leases] = nil
  call('HSET', claims, lease, answer[1])
  names, reply, claimed, reply_length = {}, { '' }, 0, 1
  return answer
end

handover.record = FIRST_ATTEMPT

-- Records the results from `first` to `last`, and gives how many the lease still held. A job that one
-- releases into the first lane is taken at once, so runs under way end sooner.
local function report(holder, first, last)
  local arguments, recorded = ARGV, 0
  local first_lane = lane_count > 0 and arguments[7]
  handover.lane = may_claim() and first_lane
  for i = first, last, 3 do
    if record_result(arguments[i], holder, arguments[i + 1], arguments[i + 2]) then
      recorded = recorded + 1
    end
    local job = handover.job
    if job then
      add_claim(run.id .. job.position, 1, job.reads[1] and call('HMGET', run.key, unpack(job.reads)) or {}, 1)
      handover.lane, handover.job = may_claim() and first_lane, false
    end
  end
  handover.lane = false
  return recorded
end

local group = 7 + lane_count
while ARGV[group] do
  local lease, size, after = ARGV[group], tonumber(ARGV[group + 1]), group + 4 + 3 * ARGV[group + 3]
  local recorded = report(lease_token(lease), group + 4, after - 1)
  if recorded == size or recorded > 0 and call('HINCRBY', claims, '#' .. lease, recorded) == size then
    end_lease(lease)
  elseif ARGV[group + 2] == '1' then
    -- A fail-over has lost a result, or a run was deleted.
    end_lease(lease, HAND_BACK)
  end
  group = after
end
flush()

local by_lane = {}
for i = 1, lane_count do
  by_lane[i] = claim_from(ARGV[6 + i])
end
commit()
return { by_lane, list_lanes() }
