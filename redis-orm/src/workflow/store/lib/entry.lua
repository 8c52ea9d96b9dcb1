-- Entering the current run in the indexes, and its jobs in lanes.

-- include workflow/store/lib/run.lua
-- include workflow/store/lib/writes.lua

-- With `ZADD`, enters the run in the index of a status, and with `ZREM` takes it out.
-- If it has a link, the same goes for that link's index.
-- A script changes a run's status at most once, so the order of the batches does not matter.
local function index_run(command, status, link)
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
    index_run(command, status)
  end
end

local function enqueue(job, name, due)
  if due then
    add_timed(LANE_DELAYED .. job.queue, due, name)
  else
    push(job.ready, name)
  end
end

-- Gives the record of a job that becomes ready now or at the time `at`. If the job must wait, it also
-- gives the time that it is due.
local function ready_record(job, at)
  local due = job.delay > 0 and math.max(at or now, now) + job.delay or at
  return pack_bytes(RECORD, due and TASK_DELAYED or TASK_QUEUED, 0, 0, 0, due or now), due
end
