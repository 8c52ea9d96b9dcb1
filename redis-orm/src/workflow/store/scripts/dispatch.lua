-- Records the results of a worker's finished tasks, and then claims new tasks for it. Every claim is made here.
-- ARGV: layout, the claim's token, the lease, how many to claim, 1 to ignore delays, the grade and the time of the
--   last entry that may be claimed, the number of lanes, each lane's name and grade in order, then groups of results.
--   A group is a lease, how many tasks it claimed, 1 if the worker has no more of them, the number of
--   results, and for each its task, its verdict and its detail.
-- Gives the claims of each lane, the directory, and if it claimed a suspect how long its last attempt can have lived.
-- A lane's claims are their tasks joined by spaces, then for each its attempt, and its item or the values of the
-- fields that it reads.

-- include workflow/store/lib/results.lua
-- include workflow/store/lib/sources.lua

local token, room, lane_count = ARGV[2], tonumber(ARGV[4]), tonumber(ARGV[8])
local due_by, last_grade, last_time = ARGV[5] == '1' and '+inf' or now, tonumber(ARGV[6]), tonumber(ARGV[7])

local FIRST_ATTEMPT = pack_bytes(HELD, TASK_RUNNING, 1, 0, now, 0, token)
local byte, RUNNING_BYTE = string.byte, string.byte(RUN_RUNNING)

-- What one call may spend on claims, in tasks looked at and in bytes read.
local effort, bytes = 256, 2 ^ 20

-- A larger input or output is left out of a claim, for the worker to fetch once for all the run's jobs.
local LARGEST_INLINED = 16384

local suspect_lived = false

local function may_claim()
  return room > 0 and effort > 0 and bytes > 0
end

-- Marks a task as held, and adds it to its source's reply with `values` from `first` on.
local function claim(source, name, key, field, attempts, deaths, values, first)
  local record = attempts + deaths == 0 and FIRST_ATTEMPT
  call('HSET', key, field, record or pack_bytes(HELD, TASK_RUNNING, attempts + 1, deaths, now, 0, token))
  local claimed, reply = source.claimed, source.reply
  local at = #reply + 1
  claimed[#claimed + 1], reply[at], room = name, attempts + 1, room - 1
  for i = first, #values do
    local value = values[i]
    at = at + 1
    reply[at] = value and (#value <= LARGEST_INLINED or key ~= run.key) and value
    bytes = value and bytes - #value or bytes
  end
end

-- A fan-out has one entry in its lane, which goes to the back for as long as it has unclaimed items.
local function claim_items(source, job)
  local key, field = job_key('items', job.position), 'f' .. job.position

  -- After a `resume` the cursor passes every item again, and meets some that have a record.
  local function claim_item(item)
    local name, values = task.name .. '.' .. item, call('HMGET', key, item, 'v' .. item)
    if not values[1] then
      return claim(source, name, key, item, 0, 0, values, 2)
    end
    local state, attempts, deaths, started, due = unpack_bytes(RECORD, values[1])
    if state == TASK_QUEUED or state == TASK_DELAYED then
      schedule(job, name, attempts, deaths, started, state == TASK_DELAYED and due)
    elseif state == TASK_PARKED then
      remove_timed(lane_of(LANE_PARKED, job), name)
      claim(source, name, key, item, attempts, deaths, values, 2)
    elseif state == TASK_FAILED and not call('ZSCORE', job_key('failed', job.position), item) then
      claim(source, name, key, item, 0, 0, values, 2)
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
    enqueue(job, task.name)
  end
end

-- Takes a source's entries up to the time `limit`. An entry whose task is not in the state that its lane
-- stands for is left over, and is dropped.
local function claim_from(source, limit)
  local kind, times = sub(source.lane, 1, 1), source.times
  local expected = kind == LANE_DELAYED and TASK_DELAYED or TASK_QUEUED
  local plan = plan_of(sub(source.lane, 2, FINGERPRINT_SIZE + 1))
  while may_claim() and times[source.at] and times[source.at] <= limit do
    local name = take(source)
    effort = effort - 1
    local values, before = fetch(name, plan), room
    if values[2] and byte(values[1] or '') == RUNNING_BYTE and plan[task.position] then
      local state, attempts, deaths, started, queued = unpack_bytes(RECORD, values[2])
      if state == expected then
        claim(source, name, task.key, task.field, attempts, deaths, values, 3)
        if kind == LANE_SUSPECTS then
          suspect_lived, source.is_spent = math.max(0, math.ceil(queued - started)), true
          return
        end
      elseif state == TASK_FANNED_OUT and enter(values[1]) then
        claim_items(source, task.job)
      end
    end
    for i = 3, before == room and #values or 0 do
      bytes = bytes - #(values[i] or '')
    end
  end
end

-- Drops what was taken from a source, and puts what was claimed under one lease. Gives the reply for its lane.
local function close_source(source)
  drop(source.lane, source.taken)
  if source.claimed[1] then
    local lease = token .. source.lane
    source.reply[1] = table.concat(source.claimed, ' ')
    add_timed(lease_lane(lease), math.ceil(now + ARGV[3]), lease)
    call('HSET', claims, lease, source.reply[1])
  end
  return source.reply
end

-- Records the group of results whose arguments start at `at`. Gives where the next group starts.
local function record_group(at)
  local arguments, recorded = ARGV, 0
  local lease, size, is_last, count = unpack(arguments, at, at + 3)
  local holder, after = lease_token(lease), at + 4 + 3 * count
  for i = at + 4, after - 1, 3 do
    if record_result(arguments[i], holder, arguments[i + 1], arguments[i + 2]) then
      recorded = recorded + 1
    end
  end
  size = tonumber(size)
  if recorded == size or recorded > 0 and call('HINCRBY', claims, '#' .. lease, recorded) == size then
    end_lease(lease)
  elseif is_last == '1' then
    -- A fail-over has lost a result, or a run was deleted.
    end_lease(lease, HAND_BACK)
  end
  return after
end

local group = 9 + 2 * lane_count
while ARGV[group] do
  group = record_group(group)
end

local sources = {}
for i = 1, lane_count do
  sources[i] = open_source(ARGV[7 + 2 * i], tonumber(ARGV[8 + 2 * i]))
end
while may_claim() do
  local source, limit = first_source(sources, last_grade, last_time, room, due_by)
  if not source then
    break
  end
  isolate(claim_from, source, limit)
end
for i = 1, lane_count do
  -- Someone else may have deleted the lane's key, and workers would keep asking for it.
  touched[sources[i].lane] = touched[sources[i].lane] or not sources[i].claimed[1] or nil
  sources[i] = close_source(sources[i])
end
commit()
return { sources, list_lanes(directory, paused), suspect_lived }
