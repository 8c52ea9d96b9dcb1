-- Entering the current run in the indexes, and its jobs in lanes.
-- luacheck: read globals pack_bytes stem now RECORD batch push add_timed
-- luacheck: globals run

-- The batch for a status's index, and for a link's if there is one. The plan remembers them.
local function index(command, status, link)
  local batches = run.plan[command]
  if not batches then
    batches = {}
    run.plan[command] = batches
  end
  local name = link and status .. ':' .. link or status
  batches[name] = batches[name] or batch(command, stem .. ':runs:' .. run.plan.name .. name)
  return batches[name]
end

-- A script changes a run's status at most once, so the order of these batches does not matter.
local function file(status, link)
  local known = not link and run.plan.ZADD
  local arguments = known and known[status] or index('ZADD', status, link)
  local n = arguments.n + 2
  arguments[n - 1], arguments[n], arguments.n = '0', run.id, n
  if link then
    file(status)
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
  local due = (at or job.delay) and (at or now) + (job.delay or 0)
  return pack_bytes(RECORD, due and 'D' or 'P', 0, 0, 0, due or now), due
end
