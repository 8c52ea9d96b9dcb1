-- A worker's turn: records finished tasks, then claims new ones.
-- ARGV: layout, the claim's token, the lease, how many to claim, 1 to ignore delays, the number of lanes,
--   the lanes in order, then for each result its task, its lease, its verdict, its detail, and 1 if it
--   is the last of its lease.
-- Gives the claims of each lane, and the directory. A claim is a task, its attempt, its input or item,
-- and the outputs that it uses; the worker fetches whatever is nil.
-- luacheck: read globals call sub pack_bytes unpack_bytes now RECORD FAN run task plan_of annex locate
-- luacheck: read globals claims push flush add_timed peek drop lease_lane end_lease commit survey settle schedule

local token, room, lane_count = ARGV[2], tonumber(ARGV[4]), tonumber(ARGV[6])
local due_by = ARGV[5] == '1' and '+inf' or now

-- What one turn may spend on claims: tasks looked at, and bytes given.
local effort, bytes = 256, 2 ^ 20
local names, reply

local function may_claim()
  return room > 0 and effort > 0 and bytes > 0
end

local function claim(name, key, field, attempts, deaths, value, outputs)
  call('HSET', key, field, pack_bytes(RECORD, 'R', attempts + 1, deaths, now, 0) .. token)
  local at = #reply
  reply[at + 1], reply[at + 2], reply[at + 3], reply[at + 4] = name, attempts + 1, value or false, outputs or false
  names[#names + 1] = name
  room, bytes = room - 1, bytes - (value and #value or 0)
end

-- After a `resume` the cursor passes every item again, and meets some that have a record.
local function deal_item(job, key, item)
  local name = task.name .. '.' .. item
  local record, value = unpack(call('HMGET', key, item, 'v' .. item))
  if not record then
    return claim(name, key, item, 0, 0, value)
  end
  local state, attempts, deaths, started, due = unpack_bytes(RECORD, record)
  if state == 'P' or state == 'D' then
    schedule(job, name, attempts, deaths, started, state == 'D' and due)
  elseif state == 'F' and not call('ZSCORE', annex('failed', job.slot), item) then
    claim(name, key, item, 0, 0, value)
  end
  bytes = bytes - #value
end

-- A fan-out has one entry in its lane, which goes to the back for as long as it has items to deal.
local function deal(job)
  local key, field = annex('items', job.slot), 'f' .. job.slot
  local total, cursor, successes, failures = unpack_bytes(FAN, call('HGET', run.key, field))
  while cursor < total and may_claim() do
    deal_item(job, key, tostring(cursor))
    cursor, effort = cursor + 1, effort - 1
  end
  call('HSET', run.key, field, pack_bytes(FAN, total, cursor, successes, failures))
  if cursor < total then
    push('r' .. job.queue, task.name)
  end
end

-- An entry whose task is not in the state that its lane stands for is left over, and is dropped.
local function consider(name, expected, reads)
  local record, values = locate(name, reads)
  if not record or run.status ~= 'r' then
    return
  end
  local state, attempts, deaths = unpack_bytes(RECORD, record)
  if state == 'X' then
    deal(task.job)
  elseif state == expected and task.item then
    claim(name, task.key, task.field, attempts, deaths, call('HGET', task.key, 'v' .. task.item))
  elseif state == expected then
    local outputs = #values > 3 and { unpack(values, 4) }
    for i = 4, #values do
      bytes = bytes - (values[i] and #values[i] or 0)
    end
    claim(name, task.key, task.field, attempts, deaths, values[3], outputs)
  end
end

local function claim_from(lane)
  local plan, expected = plan_of(sub(lane, 2, 13)), sub(lane, 1, 1) == 'd' and 'D' or 'P'
  names, reply = {}, {}
  while may_claim() do
    local asked = room
    local entries, used = peek(lane, asked, due_by), 0
    while used < #entries and may_claim() do
      used = used + 1
      consider(entries[used], expected, plan and plan.reads)
      effort = effort - 1
    end
    drop(lane, used)
    if #entries < asked then
      break
    end
  end
  if #names > 0 then
    local lease = token .. lane
    add_timed(lease_lane(lease), now + ARGV[3], lease)
    call('HSET', claims, lease, table.concat(names, ' '))
  end
  return reply
end

local holding, holder
for i = 7 + lane_count, #ARGV, 5 do
  if ARGV[i + 1] ~= holding then
    holding, holder = ARGV[i + 1], sub(ARGV[i + 1], 1, 12)
  end
  settle(ARGV[i], holder, ARGV[i + 2], ARGV[i + 3])
  if ARGV[i + 4] == '1' then
    end_lease(holding)
  end
end
flush()

local claimed = {}
for i = 1, lane_count do
  claimed[i] = claim_from(ARGV[6 + i])
end
commit()
return { claimed, survey() }
