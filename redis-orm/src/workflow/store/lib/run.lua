-- Reading runs. A script works on one at a time, held in `run`.

-- include workflow/store/lib/partition.lua

local STATUSES = { RUN_PREPARED, RUN_RUNNING, RUN_FINISHED, RUN_FAILED, RUN_STOPPED }

local run_prefix = stem .. ':run:'

-- Every field is set here, so that Lua never has to grow the table. `open` counts the jobs that have been
-- released and have not ended. `priority` is as it ends the names of lanes. The `stored_` fields are as they
-- were read, for `save` to see what changed.
local run = {
  id = false, key = false, plan = false, status = false, graph = false, open = 0, failed = 0, phase = 1,
  watched = 0, linked = 0, has_job_keys = 0, started = 0, ended = 0, ttl = -1, expires = 0,
  priority = '', stored_status = false, stored_expires = 0,
}

-- Reads the current run's header. Gives whether the run exists and has not expired.
local function decode(stored)
  local this = run
  if not stored or #stored < HEADER_SIZE then
    this.status = false
    return false
  end
  local status, expires
  status, this.graph, this.open, this.failed, this.phase, this.watched, this.linked, this.has_job_keys,
    this.started, this.ended, this.ttl, expires = unpack_bytes(HEADER, stored)
  this.status, this.stored_status, this.expires, this.stored_expires = status, status, expires, expires
  this.priority = #stored > HEADER_SIZE and sub(stored, HEADER_SIZE + 1) or ''
  return expires == 0 or expires > now
end

-- The current run's header, packed.
local function header()
  local this = run
  return pack_bytes(HEADER, this.status, this.graph, this.open, this.failed, this.phase, this.watched,
    this.linked, this.has_job_keys, this.started, this.ended, this.ttl, this.expires) .. this.priority
end

-- Makes the run with this id the current one. Gives whether it exists and has not expired.
local function find(id)
  run.id, run.key = id, run_prefix .. id
  return decode(call('HGET', run.key, 'h'))
end

-- The id of a workflow's newest run of each status, run together.
local function newest_runs(workflow)
  local ids = ''
  for _, status in ipairs(STATUSES) do
    ids = ids .. (call('ZRANGE', runs_key(workflow .. ':' .. status), '-1', '-1')[1] or '')
  end
  return ids
end

-- The key of one job's `items`, `failed` items, `steps` or `errors`, in the current run.
local function job_key(kind, position)
  return run.key .. ':' .. kind .. ':' .. position
end

local function unlink_job_keys(position)
  return call('UNLINK', job_key('items', position), job_key('failed', position),
    job_key('steps', position), job_key('errors', position))
end

-- Notes that the current run has such keys, so that deleting it looks for them.
local function note_job_keys()
  if run.has_job_keys == 0 then
    run.has_job_keys = 1
    call('HSET', run.key, 'h', header())
  end
end

-- The time, a run's header and some of its fields, unless the run is absent. A running job's record is the one in `claims`.
local function snapshot(id, ...)
  local values, fields = call('HMGET', run_prefix .. id, 'h', ...), { ... }
  local stored = table.remove(values, 1)
  -- A header that is too short is given all the same, for the caller to report.
  if not (stored and (decode(stored) or #stored < HEADER_SIZE)) then
    return false
  end
  for i = 1, (run.status == RUN_RUNNING or run.status == RUN_STOPPED) and #fields or 0 do
    if values[i] and tonumber(fields[i]) and sub(values[i], 1, 1) ~= TASK_SUCCEEDED then
      values[i] = call('HGET', claims, id .. fields[i]) or values[i]
    end
  end
  return { now, stored, values }
end
