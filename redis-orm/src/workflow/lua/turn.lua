-- A worker's turn: records finished tasks, then claims new ones.
-- ARGV: layout, the claim's token, the lease, how many to claim, 1 to ignore delays, the number of lanes,
--   their names in order, then groups of results.
--   A group is a lease, how many tasks it claimed, 1 if the worker has no more of them, the number of
--   results, and for each its task, its verdict and its detail.
-- Gives the claims of each lane, and the directory. A lane's claims are their tasks joined by spaces,
-- then for each its attempt, and its item or the values of the fields that it reads.
-- luacheck: read globals call sub pack_bytes unpack_bytes now RECORD HELD FAN run task annex fetch enter
-- luacheck: read globals directory claims lane_key push flush peek drop lease_lane commit survey
-- luacheck: read globals plan_of schedule settle end_lease isolate
-- luacheck: globals handover touched

local token, room, lane_count = ARGV[2], tonumber(ARGV[4]), tonumber(ARGV[6])
local due_by = ARGV[5] == '1' and '+inf' or now

local FIRST_ATTEMPT = pack_bytes(HELD, 'R', 1, 0, now, 0, token)
local byte, RUNNING = string.byte, string.byte('r')

-- What one turn may spend on claims: tasks looked at, and bytes read.
local effort, bytes = 256, 2 ^ 20

-- The claims of the current lane, and the lengths of both.
local names, reply, claimed, given = {}, { '' }, 0, 1

local function may_claim()
  return room > 0 and effort > 0 and bytes > 0
end

-- Adds a task to the reply, with `values` from `first` on.
local function give(name, attempt, values, first)
  local at = given + 1
  claimed, room = claimed + 1, room - 1
  names[claimed], reply[at] = name, attempt
  for i = first, #values do
    local value = values[i]
    at = at + 1
    reply[at], bytes = value, value and bytes - #value or bytes
  end
  given = at
end

local function claim(name, key, field, attempts, deaths, values, first)
  local record = attempts + deaths == 0 and FIRST_ATTEMPT
  call('HSET', key, field, record or pack_bytes(HELD, 'R', attempts + 1, deaths, now, 0, token))
  give(name, attempts + 1, values, first)
end

-- A fan-out has one entry in its lane, which goes to the back for as long as it has items to deal.
local function deal(job)
  local key, field = annex('items', job.slot), 'f' .. job.slot

  -- After a `resume` the cursor passes every item again, and meets some that have a record.
  local function deal_item(item)
    local name, values = task.name .. '.' .. item, call('HMGET', key, item, 'v' .. item)
    if not values[1] then
      return claim(name, key, item, 0, 0, values, 2)
    end
    local state, attempts, deaths, started, due = unpack_bytes(RECORD, values[1])
    if state == 'P' or state == 'D' then
      schedule(job, name, attempts, deaths, started, state == 'D' and due)
    elseif state == 'F' and not call('ZSCORE', annex('failed', job.slot), item) then
      claim(name, key, item, 0, 0, values, 2)
    end
    bytes = bytes - #(values[2] or '')
  end

  local total, cursor, successes, failures = unpack_bytes(FAN, call('HGET', run.key, field))
  while cursor < total and may_claim() do
    deal_item(string.format('%d', cursor))
    cursor, effort = cursor + 1, effort - 1
  end
  call('HSET', run.key, field, pack_bytes(FAN, total, cursor, successes, failures))
  if cursor < total then
    push(job.ready, task.name)
  end
end

-- An entry whose task is not in the state that its lane stands for is left over, and is dropped.
local function consider(name, expected, plan)
  local values = fetch(name, plan)
  if values[2] and byte(values[1] or '') == RUNNING and plan[task.slot] then
    local state, attempts, deaths = unpack_bytes('<c1I4B', values[2])
    if state == expected then
      return claim(name, task.key, task.field, attempts, deaths, values, 3)
    elseif state == 'X' and enter(values[1]) then
      return deal(task.job)
    end
  end
  for i = 3, #values do
    bytes = bytes - #(values[i] or '')
  end
end

local function claim_from(lane)
  local expected, plan = sub(lane, 1, 1) == 'd' and 'D' or 'P', plan_of(sub(lane, 2, 13))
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
  names, reply, claimed, given = {}, { '' }, 0, 1
  return answer
end

handover.record = FIRST_ATTEMPT

-- Records the results from `first` to `last`, and gives how many the lease still held. A job that one
-- releases into the first lane is taken at once, so runs under way end sooner.
local function report(holder, first, last)
  local arguments, settled = ARGV, 0
  local first_lane = lane_count > 0 and arguments[7]
  handover.lane = may_claim() and first_lane
  for i = first, last, 3 do
    if settle(arguments[i], holder, arguments[i + 1], arguments[i + 2]) then
      settled = settled + 1
    end
    local job = handover.job
    if job then
      give(run.id .. job.slot, 1, job.reads[1] and call('HMGET', run.key, unpack(job.reads)) or {}, 1)
      handover.lane, handover.job = may_claim() and first_lane, false
    end
  end
  handover.lane = false
  return settled
end

local group = 7 + lane_count
while ARGV[group] do
  local lease, size, after = ARGV[group], tonumber(ARGV[group + 1]), group + 4 + 3 * ARGV[group + 3]
  local settled = report(sub(lease, 1, 12), group + 4, after - 1)
  if settled == size or settled > 0 and call('HINCRBY', claims, '#' .. lease, settled) == size then
    end_lease(lease)
  elseif ARGV[group + 2] == '1' then
    -- A fail-over has lost a result, or a run was deleted.
    end_lease(lease, 'L0')
  end
  group = after
end
flush()

local by_lane = {}
for i = 1, lane_count do
  by_lane[i] = claim_from(ARGV[6 + i])
end
commit()
return { by_lane, survey() }
