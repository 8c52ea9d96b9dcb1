-- Entering the current run in the indexes, and its jobs in lanes.
-- luacheck: read globals pack_bytes stem now RECORD batch push add_timed
-- luacheck: globals run

-- With `ZADD`, enters the run in the index of a status, and with `ZREM` takes it out; likewise for its link.
-- A script changes a run's status at most once, so the order of the batches does not matter.
local function file(command, status, link)
  local outline, name = run.plan.outline, link and status .. ':' .. link or status
  local arguments = outline[command][name]
  if not arguments then
    arguments = batch(command, stem .. ':runs:' .. outline.workflow .. ':' .. name)
    outline[command][name] = arguments
  end
  local n = arguments.n + 1
  if command == 'ZADD' then
    arguments[n], n = '0', n + 1
  end
  arguments[n], arguments.n = run.id, n
  if link then
    file(command, status)
  end
end

local function enqueue(job, name, due)
  if due then
    add_timed('d' .. job.queue, due, name)
  else
    push(job.ready, name)
  end
end

-- The record of a job that becomes ready now, or at the time `at`, and when it is due if that is later.
local function readied(job, at)
  local due = job.delay > 0 and math.max(at or now, now) + job.delay or at
  return pack_bytes(RECORD, due and 'D' or 'P', 0, 0, 0, due or now), due
end
