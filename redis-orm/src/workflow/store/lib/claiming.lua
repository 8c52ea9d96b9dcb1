-- Claiming tasks. A claim changes nothing in the task's run: its record goes in `claims`, with those of the whole call.
-- ARGV has the claim's token second, and how many tasks to claim fourth.

-- include workflow/store/lib/task.lua
-- include workflow/store/lib/flow.lua
-- include workflow/store/lib/sources.lua

-- A larger input or output is left out of a claim, for the worker to fetch once for all the run's jobs.
local LARGEST_INLINED = 16384

local token, room = ARGV[2], tonumber(ARGV[4])
local first_attempt = pack_bytes(HELD, TASK_RUNNING, 1, 0, now, 0, token)

-- What one call may spend on claims, in tasks looked at and in bytes read.
local effort, bytes = 256, 2 ^ 20

-- The fields to add to `claims`, and the tasks among them that were looked up.
local new_claims, looked_up = batch('HSET', claims), {}

-- If a suspect has been claimed, the longest that its last attempt can have lived.
local suspect_lived = false

-- The time of the entry that is being looked up.
local ready_at = 0

local function may_claim()
  return room > 0 and effort > 0 and bytes > 0
end

-- Gives a task this record, and adds its entry to its source's reply.
local function claim(source, name, record, entry)
  local n, at = new_claims.n + 2, #source.reply + 1
  new_claims[n - 1], new_claims[n], new_claims.n = name, record, n
  source.claimed[at], source.reply[at], room = name, entry, room - 1
end

-- Claims a task whose record has been read, with an entry that carries `values` from `first` on.
local function claim_with(source, name, attempts, deaths, values, first, largest)
  local entry = pack_bytes(ENTRY, attempts + 1, ready_at, name)
  for i = first, #values do
    entry = entry .. (values[i] and #values[i] <= largest and values[i] or '') .. '\0'
  end
  looked_up[name] = true
  claim(source, name, pack_bytes(HELD, TASK_RUNNING, attempts + 1, deaths, now, 0, token), entry)
end

-- A fan-out has one entry in its lane, which goes to the back for as long as it has unclaimed items.
local function claim_items(source, job)
  local key, field = job_key('items', job.position), 'f' .. job.position

  -- After a `resume` the cursor passes every item again, and meets some that have a record.
  local function claim_item(item)
    local name, values = task.name .. '.' .. item, call('HMGET', key, item, 'v' .. item)
    local record = record_of(name, values[1])
    bytes = bytes - #(values[2] or '')
    if looked_up[name] then
      return
    elseif not record then
      return claim_with(source, name, 0, 0, values, 2, math.huge)
    end
    local state, attempts, deaths, started, due = unpack_bytes(RECORD, record)
    if state == TASK_QUEUED or state == TASK_DELAYED then
      queue_task(job, name, attempts, deaths, started, state == TASK_DELAYED and due)
    elseif state == TASK_PARKED or state == TASK_AWAITING then
      remove_timed(lane_of(LANE_PARKED, job), name)
      claim_with(source, name, attempts, deaths, values, 2, math.huge)
    elseif state == TASK_FAILED and not call('ZSCORE', job_key('failed', job.position), item) then
      claim_with(source, name, 0, 0, values, 2, math.huge)
    end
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

-- Claims the task of the entry at `at` by its record. If it is not in the state that its lane stands for, the
-- entry is left over.
local function look_up(source, at)
  source.running = source.running or call('HMGET', claims, unpack(source.names))
  local name, kind = source.names[at], sub(source.lane, 1, 1)
  local plan = plan_of(sub(source.lane, 2, FINGERPRINT_SIZE + 1))
  local values = fetch(name, plan)
  for i = 3, #values do
    bytes = bytes - #(values[i] or '')
  end
  local is_open = values[2] and sub(values[1] or '', 1, 1) == RUN_RUNNING and plan[task.position]
  if not is_open or source.running[at] or looked_up[name] then
    return
  end
  local state, attempts, deaths, started, queued = unpack_bytes(RECORD, values[2])
  if state == (kind == LANE_DELAYED and TASK_DELAYED or TASK_QUEUED) then
    claim_with(source, name, attempts, deaths, values, 3, task.item and math.huge or LARGEST_INLINED)
    if kind == LANE_SUSPECTS then
      suspect_lived, source.is_spent = math.max(0, math.ceil(queued - started)), true
    end
  elseif state == TASK_FANNED_OUT and enter(values[1]) then
    claim_items(source, task.job)
  end
end

-- Takes a source's entries up to the time `limit`. One that carries its values is the first that its task has ever
-- had. So unless a run has been stopped or deleted since, it is claimed as it stands.
local function claim_from(source, limit)
  local names, times, entries, at = source.names, source.times, source.entries, source.at
  local trusted_after = micros(leftovers)
  while times[at] and times[at] <= limit and may_claim() and not source.is_spent do
    if entries and byte(entries[at]) == 1 and times[at] > trusted_after then
      claim(source, names[at], first_attempt, entries[at])
    else
      ready_at = times[at]
      isolate(look_up, source, at)
    end
    at, effort = at + 1, effort - 1
  end
  take(source, at)
end
