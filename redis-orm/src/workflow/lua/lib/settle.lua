-- Recording how an attempt ended.
-- luacheck: read globals call sub pack_bytes unpack_bytes now RECORD FAN run task annex held push
-- luacheck: read globals SUSPECT put save schedule conclude

local FATAL_DEATHS = SUSPECT + 2
local KEPT_ERRORS = 5

local function set(field, value)
  if task.item then
    call('HSET', task.key, field, value)
  else
    put(field, value)
  end
end

local function note_error(attempt, message)
  local field = 'e' .. task.field
  local errors = cjson.decode(call('HGET', task.key, field) or '[]')
  errors[#errors + 1] = { attempt, math.floor(now), message }
  if #errors > KEPT_ERRORS then
    table.remove(errors, 1)
  end
  set(field, cjson.encode(errors))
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

local function seal(total, attempts, started)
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

-- Does nothing unless `token` still holds the task, so a result that is late or sent twice is ignored.
-- Verdicts: S succeeded, K skipped, X fanned out, F failed, T taken over, and, followed by a delay,
-- R retry and L later with no attempt spent. `detail` is the output, the item count or the error.
local function settle(name, token, verdict, detail)
  local record = held(name, token)
  if not record then
    return
  end
  local _, attempts, deaths, started = unpack_bytes(RECORD, record)
  if verdict == 'S' then
    set('o' .. task.field, detail)
    finish('S', attempts, started)
  elseif verdict == 'K' then
    finish('K', attempts - 1, started)
  elseif verdict == 'X' then
    seal(tonumber(detail), attempts, started)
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
end
