-- Recording how an attempt ended. Every call of a script defines its functions anew, so those that few
-- calls need are nested in the one that uses them.
-- luacheck: read globals call sub pack_bytes unpack_bytes now RECORD FAN run task annex held push
-- luacheck: read globals SUSPECT put save schedule conclude claims remove_timed lease_lane isolate discard

-- The errors in a field, with one more. The last five are kept.
local function with_error(key, field, attempt, message)
  local readable, errors = pcall(cjson.decode, call('HGET', key, field) or '[]')
  errors = readable and type(errors) == 'table' and errors or {}
  errors[#errors + 1] = { attempt, math.floor(now), message }
  if #errors > 5 then
    table.remove(errors, 1)
  end
  return cjson.encode(errors)
end

local function count_item(job, succeeded)
  local slot = job.slot
  local total, cursor, successes, failures = unpack_bytes(FAN, call('HGET', run.key, 'f' .. slot))
  if succeeded then
    successes = successes + 1
  else
    failures = failures + 1
    call('ZADD', annex('failed', slot), task.item, task.item)
  end
  put('f' .. slot, pack_bytes(FAN, total, cursor, successes, failures))
  if successes + failures < total then
    return
  end
  local passed = failures == 0 or job.lenient
  local _, attempts, _, started = unpack_bytes(RECORD, call('HGET', run.key, slot))
  put(slot, pack_bytes(RECORD, passed and 'S' or 'F', attempts, 0, started, now))
  local first = not passed and call('ZRANGE', annex('failed', slot), '0', '0')[1]
  local errors = first and call('HGET', task.key, 'e' .. first)
  if errors then
    local message = 'item ' .. first .. ': ' .. table.remove(cjson.decode(errors))[3]
    put('e' .. slot, with_error(run.key, 'e' .. slot, attempts, message))
  end
  conclude(job, passed)
end

local function finish(state, attempts, started, output)
  local job, item, record = task.job, task.item, pack_bytes(RECORD, state, attempts, 0, started, now)
  if item then
    call('HSET', task.key, item, record, unpack(output and { 'o' .. item, output } or {}))
    return count_item(job, state == 'S')
  end
  put(job.slot, record)
  if output then
    put('o' .. job.slot, output)
  end
  conclude(job, state ~= 'F' or job.lenient and not job.fan)
end

-- Every verdict but success.
local function judge(verdict, detail, token, attempts, deaths, started)
  local function set(field, value)
    if task.item then
      call('HSET', task.key, field, value)
    else
      put(field, value)
    end
  end

  local function note_error(message)
    set('e' .. task.field, with_error(task.key, 'e' .. task.field, attempts, message))
  end

  local function requeue(spent, lost, due)
    set(task.field, schedule(task.job, task.name, spent, lost, started, due))
  end

  local function seal(total)
    if total > 0 and call('HGET', annex('items', task.slot), 'n') ~= token .. total then
      -- A fail-over has lost some of the items.
      return requeue(attempts - 1, 0)
    end
    put('f' .. task.field, pack_bytes(FAN, total, 0, 0, 0))
    if total == 0 then
      return finish('S', attempts, started)
    end
    put(task.field, pack_bytes(RECORD, 'X', attempts, 0, started, now))
    push(task.job.ready, task.name)
  end

  if verdict == 'K' then
    finish('K', attempts - 1, started)
  elseif verdict == 'X' then
    seal(tonumber(detail))
  elseif verdict == 'T' and deaths + 1 >= SUSPECT + 2 then
    note_error('its worker died ' .. deaths + 1 .. ' times while running it, twice with no other job')
    finish('F', attempts, started)
  elseif verdict == 'T' then
    note_error("its worker's lease ended, and it was taken over")
    requeue(attempts - 1, deaths + 1, now)
  elseif verdict == 'F' then
    note_error(detail)
    finish('F', attempts, started)
  else
    if detail ~= '' then
      note_error(detail)
    end
    requeue(sub(verdict, 1, 1) == 'R' and attempts or attempts - 1, 0, now + sub(verdict, 2))
  end
end

local function record_result(name, token, verdict, detail)
  local attempts, deaths, started = held(name, token)
  if not attempts then
    return false
  elseif verdict == 'S' then
    finish('S', attempts, started, detail)
  else
    judge(verdict, detail, token, attempts, deaths, started)
  end
  save()
  return true
end

-- Gives whether `token` still held the task. If not it does nothing, so a late or repeated result is ignored.
-- Verdicts: S succeeded, K skipped, X fanned out, F failed, T taken over, and, followed by a delay,
-- R retry and L later with no attempt spent. `detail` is the output, the item count or the error.
local function settle(name, token, verdict, detail)
  local ended, recorded = isolate(record_result, name, token, verdict, detail)
  if not ended then
    discard()
  end
  return ended and recorded
end

-- Ends a lease, with this verdict, if any, on the tasks that it still holds. Gives how many it looked at.
local function end_lease(lease, verdict)
  local count = 0
  for name in string.gmatch(verdict and call('HGET', claims, lease) or '', '%S+') do
    settle(name, sub(lease, 1, 12), verdict, '')
    count = count + 1
  end
  remove_timed(lease_lane(lease), lease)
  call('HDEL', claims, lease, '#' .. lease)
  return count
end
