-- Recording how an attempt ended. Every call of a script defines its functions anew, so those that few
-- calls need are nested in the one that uses them.

-- include workflow/store/lib/parking.lua

-- Any worker may take the task at once, and no attempt is spent. Like one that is taken over, it goes
-- ahead of the runs that were started after its own.
local HAND_BACK = VERDICT_LATER .. '0'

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

-- Counts an item that has ended. The last one to end also ends its job.
local function count_item(job, succeeded)
  local position = job.position
  local total, cursor, successes, failures = unpack_bytes(FAN_OUT, call('HGET', run.key, 'f' .. position))
  if succeeded then
    successes = successes + 1
  else
    failures = failures + 1
    call('ZADD', job_key('failed', position), task.item, task.item)
  end
  put('f' .. position, pack_bytes(FAN_OUT, total, cursor, successes, failures))
  if successes + failures < total then
    return
  end
  local passed = failures == 0 or job.allow_failure
  local _, attempts, _, started = unpack_bytes(RECORD, call('HGET', run.key, position))
  put(position, pack_bytes(RECORD, passed and TASK_SUCCEEDED or TASK_FAILED, attempts, 0, started, now))
  local first = not passed and call('ZRANGE', job_key('failed', position), '0', '0')[1]
  local errors = first and call('HGET', task.key, 'e' .. first)
  if errors then
    local message = 'item ' .. first .. ': ' .. table.remove(cjson.decode(errors))[3]
    put('e' .. position, with_error(run.key, 'e' .. position, attempts, message))
  end
  conclude(job, passed)
end

-- Ends the current task for good, in this state.
local function finish(state, attempts, started, output)
  local job, item, record = task.job, task.item, pack_bytes(RECORD, state, attempts, 0, started, now)
  if item then
    call('HSET', task.key, item, record, unpack(output and { 'o' .. item, output } or {}))
    return count_item(job, state == TASK_SUCCEEDED)
  end
  put(job.position, record)
  if output then
    put('o' .. job.position, output)
  end
  conclude(job, state ~= TASK_FAILED or job.allow_failure and not job.fans_out)
end

-- Every verdict but success.
local function apply_other_verdict(verdict, detail, token, attempts, deaths, started)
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
    set(task.field, queue_task(task.job, task.name, spent, lost, started, due))
  end

  local function fan_out(total)
    if total > 0 and call('HGET', job_key('items', task.position), 'n') ~= token .. total then
      -- A fail-over has lost some of the items.
      return requeue(attempts - 1, 0)
    end
    put('f' .. task.field, pack_bytes(FAN_OUT, total, 0, 0, 0))
    if total == 0 then
      return finish(TASK_SUCCEEDED, attempts, started)
    end
    put(task.field, pack_bytes(RECORD, TASK_FANNED_OUT, attempts, 0, started, now))
    enqueue(task.job, task.name)
  end

  if verdict == VERDICT_SKIPPED then
    finish(TASK_SKIPPED, attempts - 1, started)
  elseif verdict == VERDICT_TIMED_OUT then
    finish(TASK_TIMED_OUT, attempts, started)
  elseif verdict == VERDICT_AWAITING then
    set(task.field, pack_bytes(RECORD, TASK_AWAITING, attempts - 1, 0, started, tonumber(detail) or 0))
  elseif verdict == VERDICT_FANNED_OUT then
    fan_out(tonumber(detail))
  elseif verdict == VERDICT_TAKEN_OVER and deaths + 1 >= SUSPECT + 2 then
    note_error('its worker died ' .. deaths + 1 .. ' times while running it, twice with no other suspect')
    finish(TASK_FAILED, attempts, started)
  elseif verdict == VERDICT_TAKEN_OVER then
    note_error("its worker's lease ended, and it was taken over")
    requeue(attempts - 1, deaths + 1, run.started)
  elseif verdict == HAND_BACK then
    requeue(attempts - 1, 0, run.started)
  elseif sub(verdict, 1, 1) == VERDICT_PARKED then
    set(task.field, park(attempts - 1, deaths, started, detail, sub(verdict, 2)))
  elseif verdict == VERDICT_FAILED then
    note_error(detail)
    finish(TASK_FAILED, attempts, started)
  else
    if detail ~= '' then
      note_error(detail)
    end
    requeue(sub(verdict, 1, 1) == VERDICT_RETRY and attempts or attempts - 1, 0, now + sub(verdict, 2))
  end
end

local function apply_verdict(name, record, token, verdict, detail)
  local attempts, deaths, started = held(name, token, record)
  if not attempts then
    return false
  elseif verdict == VERDICT_SUCCEEDED then
    finish(TASK_SUCCEEDED, attempts, started, detail)
  else
    apply_other_verdict(verdict, detail, token, attempts, deaths, started)
  end
  save()
  return true
end

-- Records the results of `count` tasks that the claim with this token took. From `at` on, `list` has their names,
-- and then a verdict and a detail for each. Gives how many the claim still held; a late or repeated result is ignored.
-- VERDICT_RETRY, VERDICT_LATER and VERDICT_PARKED are followed by a delay. A detail is the output, the item count,
-- the error, the limit's watch or when a wait times out.
local function record_results(token, list, at, count)
  local records, recorded, n = call('HMGET', claims, unpack(list, at, at + count - 1)), {}, 0
  local verdicts = at + count - 2
  for i = 1, count do
    local name, verdict = list[at + i - 1], verdicts + 2 * i
    local ended, was_held = isolate(apply_verdict, name, records[i], token, list[verdict], list[verdict + 1])
    if not ended then
      discard()
    elseif was_held then
      n = n + 1
      recorded[n] = name
    end
  end
  if n > 0 then
    call('HDEL', claims, unpack(recorded))
  end
  return n
end

-- Records a verdict on the current task, which the claim with this token holds.
local function record_verdict(token, verdict, detail)
  return record_results(token, { task.name, verdict, detail }, 1, 1)
end

-- Ends a lease, with this verdict, if any, on the tasks that it still holds. Gives how many it looked at.
local function end_lease(lease, verdict)
  local count, token = 0, lease_token(lease)
  for name in string.gmatch(verdict and call('HGET', claims, lease) or '', '%S+') do
    -- A task whose run is gone or damaged has nowhere to record a verdict, and only leaves `claims`.
    if record_results(token, { name, verdict, '' }, 1, 1) == 0 and sub(record_of(name, ''), -TOKEN_SIZE) == token then
      call('HDEL', claims, name)
    end
    count = count + 1
  end
  remove_timed(lease_lane(lease), lease)
  call('HDEL', claims, lease, '#' .. lease)
  return count
end
