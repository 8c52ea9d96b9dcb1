-- Entering the current run in the indexes, and its jobs in lanes.

-- include workflow/store/lib/run.lua
-- include workflow/store/lib/writes.lua

-- With `ZADD`, enters the run in the index with this name, and with `ZREM` takes it out.
-- A script changes a run's status at most once, so the order of the batches does not matter.
local function change_index(command, name)
  local outline = run.plan.outline
  local arguments = outline[command][name]
  if not arguments then
    arguments = batch(command, runs_key(outline.workflow .. ':' .. name))
    outline[command][name] = arguments
  end
  local n = arguments.n + 1
  if command == 'ZADD' then
    arguments[n], n = '0', n + 1
  end
  arguments[n], arguments.n = run.id, n
end

-- Does that for the index of a status, and for that of each of the run's links, which slashes part.
local function index_run(command, status, links)
  change_index(command, status)
  if links then
    for link in string.gmatch(links, '[^/]+') do
      change_index(command, status .. ':' .. link)
    end
  end
end

-- The lane of this kind for a job of the current run.
local function lane_of(kind, job)
  return kind .. job.queue .. run.priority
end

-- A stopped run queues nothing, since `resume` queues all that is open.
local function enqueue(job, name, due)
  if run.status ~= RUN_RUNNING then
    return
  elseif due then
    add_timed(lane_of(LANE_DELAYED, job), due, name)
  else
    push(lane_of(LANE_READY, job), name)
  end
end

-- Gives the record of a job that becomes ready now or at the time `at`. If the job must wait, it also
-- gives the time that it is due.
local function ready_record(job, at)
  local due = (at or job.delay > 0) and (at or now) + job.delay or nil
  return pack_bytes(RECORD, due and TASK_DELAYED or TASK_QUEUED, 0, 0, 0, due or now), due
end
