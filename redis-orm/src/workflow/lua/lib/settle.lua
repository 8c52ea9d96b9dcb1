-- Recording how an attempt ended.
-- luacheck: read globals call sub pack_bytes unpack_bytes now RECORD FAN run task annex held push
-- luacheck: read globals SUSPECT put save schedule conclude claims end_lease

local FATAL_DEATHS = SUSPECT + 2
local KEPT_ERRORS = 5

local function set(field, value)
  if task.item then
    call('HSET', task.key, field, value)
  else
    put(field, value)
  end
end

-- The errors in a field, with one more.
local function with_error(key, field, attempt, message)
  local errors = cjson.decode(call('HGET', key, field) or '[]')
  errors[#errors + 1] = { attempt, math.floor(now), message }
  if #errors > KEPT_ERRORS then
    table.remove(errors, 1)
  end
  return cjson.encode(errors)
end

local function note_error(attempt, message)
  set('e' .. task.field, with_error(task.key, 'e' .. task.field, attempt, message))
end

local function blame_first_item(slot, attempt)
  local item = call('ZRANGE', annex('failed', slot), '0', '0')[1]
  local errors = item and call('HGET', task.key, 'e' .. item)
  if errors then
    put('e' .. slot, with_error(run.key, 'e' .. slot, attempt,
      'item ' .. item .. ': ' .. table.remove(cjson.decode(errors))[3]))
  end
end

local function count_item(job, succeeded)
  local stored = call('HMGET', run.key, 'f' .. job.slot, job.slot)
  local total, cursor, successes, failures = unpack_bytes(FAN, stored[1])
  if succeeded then
    successes = successes + 1
  else
    failures = failures + 1
    call('ZADD', annex('failed', job.slot), task.item, task.item)
  end
  put('f' .. job.slot, pack_bytes(FAN, total, cursor, successes, failures))
  if successes + failures == total then
    local passed = failures == 0 or job.lenient
    local _, attempts, _, started = unpack_bytes(RECORD, stored[2])
    put(job.slot, pack_bytes(RECORD, passed and 'S' or 'F', attempts, 0, started, now))
    if not passed then
      blame_first_item(job.slot, attempts)
    end
    conclude(job, passed)
  end
end

local function finish(state, attempts, started)
  local job = task.job
  set(task.field, pack_bytes(RECORD, state, attempts, 0, started, now))
  if task.item then
    count_item(job, state == 'S')
  else
    conclude(job, state ~= 'F' or job.lenient and not job.fan)
  end
end

local function seal(total, token, attempts, started)
  if total > 0 and call('HGET', annex('items', task.slot), 'n') ~= token .. total then
    -- A fail-over has lost some of the items.
    return put(task.field, schedule(task.job, task.name, attempts - 1, 0, started))
  end
  put('f' .. task.field, pack_bytes(FAN, total, 0, 0, 0))
  if total == 0 then
    finish('S', attempts, started)
  else
    put(task.field, pack_bytes(RECORD, 'X', attempts, 0, started, now))
    push('r' .. task.job.queue, task.name)
  end
end

local function take_over(attempts, deaths, started)
  if deaths >= FATAL_DEATHS then
    note_error(attempts, 'its worker died ' .. deaths .. ' times while running it, twice with no other job')
    finish('F', attempts, started)
  else
    note_error(attempts, "its worker's lease ended, and it was taken over")
    set(task.field, schedule(task.job, task.name, attempts - 1, deaths, started, now))
  end
end

-- Gives whether `token` still held the task. If not it does nothing, so a late or repeated result is ignored.
-- Verdicts: S succeeded, K skipped, X fanned out, F failed, T taken over, and, followed by a delay,
-- R retry and L later with no attempt spent. `detail` is the output, the item count or the error.
local function settle(name, token, verdict, detail)
  local record = held(name, token)
  if not record then
    return false
  end
  local _, attempts, deaths, started = unpack_bytes(RECORD, record)
  if verdict == 'S' then
    set('o' .. task.field, detail)
    finish('S', attempts, started)
  elseif verdict == 'K' then
    finish('K', attempts - 1, started)
  elseif verdict == 'X' then
    seal(tonumber(detail), token, attempts, started)
  elseif verdict == 'T' then
    take_over(attempts, deaths + 1, started)
  elseif verdict == 'F' then
    note_error(attempts, detail)
    finish('F', attempts, started)
  else
    if detail ~= '' then
      note_error(attempts, detail)
    end
    local spent = sub(verdict, 1, 1) == 'R' and attempts or attempts - 1
    set(task.field, schedule(task.job, task.name, spent, 0, started, now + sub(verdict, 2)))
  end
  save()
  return true
end

-- Ends a lease, with this verdict on the tasks that it still holds. Gives how many it had claimed.
local function revoke(lease, verdict)
  local count = 0
  for name in string.gmatch(call('HGET', claims, lease) or '', '%S+') do
    settle(name, sub(lease, 1, 12), verdict, '')
    count = count + 1
  end
  end_lease(lease)
  return count
end
