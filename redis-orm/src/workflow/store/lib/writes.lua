-- Changing lanes and indexes. Appends gather in batches, and `commit` ends every script that writes.

-- include workflow/store/lib/tolerant.lua
-- include workflow/store/lib/lanes.lua

-- The lanes whose entries in the directory `commit` must bring up to date.
local touched, batches = {}, {}

-- Publishes on a channel of the scope with the stem `to`. An ACL may forbid that. Listeners also poll,
-- so it only slows them.
local function publish(to, channel, message)
  redis.pcall('PUBLISH', string.match(tag, '^(.*):') .. '}' .. sub(to, #tag + 1) .. ':' .. channel, message)
end

local function tell_workers(to, message)
  publish(to, 'wake', string.match(tag, '(%d+)}$') .. ' ' .. message)
end

-- Tells every worker that may be running a job of this scope to check that its jobs are still wanted.
local function signal_workers()
  tell_workers(stem, WAKE_CHECK)
  for _, outer in ipairs(outer_stems) do
    tell_workers(outer, WAKE_CHECK)
  end
end

-- A new batch: the arguments of one command, which callers add to. `flush` sends those from `first` to `n`.
local function batch(command, key)
  local arguments = { first = 1, n = 0, command = command, key = key }
  batches[#batches + 1] = arguments
  return arguments
end

-- The batch that appends to each list.
local pushes = {}

local function pushes_to(lane)
  if not pushes[lane] then
    pushes[lane], touched[lane] = batch('RPUSH', lane_key(lane)), true
  end
  return pushes[lane]
end

-- Appends a task to a list. It counts as ready since the time `since`, or else since now.
local function push(lane, name, since)
  local entries = pushes_to(lane)
  entries.n = entries.n + 1
  entries[entries.n] = pack_bytes(ENTRY, 0, micros(since or now), name)
end

local function flush()
  for i = 1, #batches do
    local arguments = batches[i]
    -- `unpack` fails at 8,000 values.
    for from = arguments.first, arguments.n, 2000 do
      call(arguments.command, arguments.key, unpack(arguments, from, math.min(from + 1999, arguments.n)))
    end
    arguments.first, arguments.n = 1, 0
  end
end

local function add_timed(lane, time, name)
  touched[lane] = true
  call('ZADD', lane_key(lane), time, name)
end

local function remove_timed(lane, name)
  touched[lane] = true
  call('ZREM', lane_key(lane), name)
end

-- Removes the entries of these tasks, which were read from the head of a lane. A sorted lane may have got
-- earlier ones since.
local function drop(lane, names)
  if names[1] then
    touched[lane] = true
    if is_list(lane) then
      call('LTRIM', lane_key(lane), #names, '-1')
    else
      call('ZREM', lane_key(lane), unpack(names))
    end
  end
end

-- Brings a lane's entry in the directory of the stem `owner` up to date, and wakes that scope's workers if
-- the lane is due sooner than it was. Those that have yet to come for it are told when it is empty. Gives the time
-- of its first entry, if it has one.
local function relist(owner, lane)
  local key, listing, due = owner .. ':lane:' .. lane, owner .. ':lanes'
  if is_list(lane) then
    local entry = call('LINDEX', key, '0')
    due = entry and select(2, read_entry(entry)) / 1000
  else
    due = tonumber(call('ZRANGE', key, '0', '0', 'WITHSCORES')[2])
  end
  local kind = sub(lane, 1, 1)
  if not due then
    if call('ZREM', listing, lane) == 1 and (kind == LANE_READY or kind == LANE_DELAYED or kind == LANE_SCOPE_TASKS) then
      tell_workers(owner, WAKE_EMPTY .. ' ' .. lane)
    end
    return false
  end
  local is_awaited = kind ~= LANE_LEASES and (kind ~= LANE_SCOPE_UPKEEP or #lane == 1)
  local before = is_awaited and tonumber(call('ZSCORE', listing, lane))
  if before ~= due then
    call('ZADD', listing, due, lane)
    -- Workers that have yet to come for a delayed task are told that it has gone, and when the next is due.
    local is_put_off = kind == LANE_DELAYED and before and due > before and due > now
    if is_put_off then
      tell_workers(owner, WAKE_EMPTY .. ' ' .. lane)
    end
    local is_sooner = before and due < before and kind ~= LANE_EXPIRY and kind ~= LANE_SCOPE_UPKEEP
    if is_awaited and not before or is_sooner or is_put_off then
      tell_workers(owner, string.format('%.0f %.0f %s', wait_for(lane, due), micros(due), lane))
    end
  end
  return due
end

-- Enters a lane of this scope in the lanes of scopes of those around it, or takes it out. One that is due
-- joins at the back, and keeps its place there until a worker gives it a turn.
local function relist_outside(lane, due)
  local kind = sub(lane, 1, 1)
  local outer_kind = (kind == LANE_LEASES or kind == LANE_EXPIRY) and LANE_SCOPE_UPKEEP or LANE_SCOPE_TASKS
  local outer_lane, member = outer_kind .. string.match(lane, '^[^:]*', 2), sub(stem, #tag + 1) .. ':' .. lane
  for _, outer in ipairs(outer_stems) do
    local key = outer .. ':lane:' .. outer_lane
    if not due then
      call('ZREM', key, member)
    elseif wait_for(lane, due) > 0 then
      call('ZADD', key, due, member)
    else
      call('ZADD', key, 'LT', now, member)
    end
    relist(outer, outer_lane)
  end
end

-- Sends the batches, and brings the directories up to date.
local function commit()
  flush()
  for lane in pairs(touched) do
    local due = relist(stem, lane)
    if outer_stems[1] and not is_of_scopes(lane) then
      relist_outside(lane, due)
    end
  end
end
