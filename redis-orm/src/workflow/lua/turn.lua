-- A worker's turn: records finished tasks, then claims new ones.
-- ARGV: layout, the claim's token, the lease, how many to claim, 1 to ignore delays, the number of lanes,
--   for each lane in order its name and the fields that its jobs read (JSON, by slot), then groups of results.
--   A group is a lease, 1 if the worker has no more of it, the number of results, and for each its task,
--   its verdict and its detail.
-- Gives the claims of each lane, and the directory. A lane's claims are their tasks joined by spaces,
-- then for each its attempt, and its item or the values of the fields that it reads.
-- luacheck: read globals call sub pack_bytes unpack_bytes now RECORD FAN NOTHING run task annex fetch locate
-- luacheck: read globals claims push flush add_timed peek drop lease_lane end_lease commit survey
-- luacheck: read globals schedule settle revoke
-- luacheck: globals handover

local token, room, lane_count = ARGV[2], tonumber(ARGV[4]), tonumber(ARGV[6])
local due_by = ARGV[5] == '1' and '+inf' or now

local FIRST_ATTEMPT = pack_bytes(RECORD, 'R', 1, 0, now, 0) .. token
local RUNNING = string.byte('r')

-- What one turn may spend on claims: tasks looked at, and bytes given.
local effort, bytes = 256, 2 ^ 20

-- The claims of the current lane.
local names, reply = {}, { '' }

local function may_claim()
  return room > 0 and effort > 0 and bytes > 0
end

-- Adds a task to the reply, with `values` from `first` on.
local function give(name, attempt, values, first)
  local at = #reply + 1
  names[#names + 1], reply[at] = name, attempt
  for i = first, #values do
    at = at + 1
    reply[at] = values[i]
    bytes = bytes - #(values[i] or '')
  end
end

local function claim(name, key, field, attempts, deaths, values, first)
  local record = attempts + deaths == 0 and FIRST_ATTEMPT
  call('HSET', key, field, record or pack_bytes(RECORD, 'R', attempts + 1, deaths, now, 0) .. token)
  give(name, attempts + 1, values, first)
  room = room - 1
end

-- After a `resume` the cursor passes every item again, and meets some that have a record.
local function deal_item(job, key, item)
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

-- A fan-out has one entry in its lane, which goes to the back for as long as it has items to deal.
local function deal(job)
  local key, field = annex('items', job.slot), 'f' .. job.slot
  local total, cursor, successes, failures = unpack_bytes(FAN, call('HGET', run.key, field))
  while cursor < total and may_claim() do
    deal_item(job, key, string.format('%d', cursor))
    cursor, effort = cursor + 1, effort - 1
  end
  call('HSET', run.key, field, pack_bytes(FAN, total, cursor, successes, failures))
  if cursor < total then
    push('r' .. job.queue, task.name)
  end
end

-- An entry whose task is not in the state that its lane stands for is left over, and is dropped.
local function consider(name, expected, reads)
  local values = fetch(name, reads)
  if not values[2] or string.byte(values[1] or '') ~= RUNNING then
    return
  end
  local state, attempts, deaths = unpack_bytes('<c1I4B', values[2])
  if state == expected then
    claim(name, task.key, task.field, attempts, deaths, values, 3)
  elseif state == 'X' and locate(name) then
    deal(task.job)
  end
end

local function claim_from(lane, reads)
  local expected = sub(lane, 1, 1) == 'd' and 'D' or 'P'
  while may_claim() do
    local asked = room
    local entries, used = peek(lane, asked, due_by), 0
    while used < #entries and may_claim() do
      used, effort = used + 1, effort - 1
      consider(entries[used], expected, reads)
    end
    drop(lane, used)
    if #entries < asked then
      break
    end
  end
  local claimed = reply
  if #names > 0 then
    local lease = token .. lane
    claimed[1] = table.concat(names, ' ')
    add_timed(lease_lane(lease), math.ceil(now + ARGV[3]), lease)
    call('HSET', claims, lease, claimed[1], '#' .. lease, #names)
  end
  names, reply = {}, { '' }
  return claimed
end

local first_reads = lane_count > 0 and cjson.decode(ARGV[8])
local first_queue = first_reads and sub(ARGV[7], 1, 1) == 'r' and sub(ARGV[7], 2)
handover.record = FIRST_ATTEMPT

-- A job that a result releases into the first lane is taken at once, so runs under way end sooner.
local function report(name, holder, verdict, detail)
  handover.queue, handover.slot = may_claim() and first_queue, nil
  local settled = settle(name, holder, verdict, detail)
  if handover.slot then
    local reads = first_reads[handover.slot]
    give(run.id .. handover.slot, 1, reads and call('HMGET', run.key, unpack(reads)) or NOTHING, 1)
    room = room - 1
  end
  handover.queue = nil
  return settled
end

local group = 7 + 2 * lane_count
while ARGV[group] do
  local lease, last, settled = ARGV[group], group + 3 * ARGV[group + 2], 0
  local holder = sub(lease, 1, 12)
  for i = group + 3, last, 3 do
    if report(ARGV[i], holder, ARGV[i + 1], ARGV[i + 2]) then
      settled = settled + 1
    end
  end
  if call('HINCRBY', claims, '#' .. lease, 0 - settled) <= 0 then
    end_lease(lease)
  elseif ARGV[group + 1] == '1' then
    -- A fail-over has lost a result, or a run was deleted.
    revoke(lease, 'L0')
  end
  group = last + 3
end
flush()

local by_lane = {}
for i = 1, lane_count do
  by_lane[i] = claim_from(ARGV[5 + 2 * i], i == 1 and first_reads or cjson.decode(ARGV[6 + 2 * i]))
end
commit()
return { by_lane, survey() }
