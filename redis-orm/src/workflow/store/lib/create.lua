-- Creating runs.

-- include workflow/store/lib/plan.lua
-- include workflow/store/lib/entry.lua

-- Inputs up to this size are carried by the entries of the run's first jobs.
local LARGEST_CARRIED = 512

-- The options are the status (prepared or running), the priority as it ends the names of lanes, and, each false
-- if there is none: the ttl, the ttl after a failure, a start time, a wait, and a key that only one run may have.
-- Then come whether the one run leaves a receipt, and whether its key is for debouncing.
local function read_options(packed)
  local status, priority, ttl, failed_ttl, at, wait, once, has_receipt, debounces = cmsgpack.unpack(packed)
  return {
    status = status, priority = priority, ttl = ttl or -1, failed_ttl = failed_ttl, wait = wait, watched = 0,
    at = wait and now + wait or at and math.max(at, now), once = once, has_receipt = has_receipt, debounces = debounces,
  }
end

-- Creates runs of a graph that is stored, each with these `fields` beside its own. From `first` on, ARGV has each
-- run's id, its input, and its links or ''.
local function create_runs(graph, options, fields, first)
  local plan, status = plan_of(graph), options.status
  call('HDEL', stem, 'unused:' .. graph)
  if options.failed_ttl then
    fields[#fields + 1], fields[#fields + 2] = 't', options.failed_ttl
  end

  -- The jobs that come after none. One that is ready now has `entries`, the batch of its lane.
  local roots = {}
  run.priority = options.priority
  for i, position in ipairs(status == RUN_RUNNING and plan.outline.phases[1] or {}) do
    local job = plan[position]
    local record, due = ready_record(job, options.at)
    fields[#fields + 1], fields[#fields + 2] = position, record
    local entries = not due and pushes_to(lane_of(LANE_READY, job))
    roots[i] = { job = job, due = due, entries = entries, after_id = position .. '\0' }
  end

  run.plan, run.graph, run.status, run.started = plan, graph, status, status == RUN_RUNNING and now or 0
  run.open, run.failed, run.phase, run.ended, run.expires = #roots, 0, 1, 0, 0
  run.watched, run.has_job_keys, run.ttl, run.linked = options.watched, 0, options.ttl, 1
  local linked_header = header()
  run.linked = 0
  local plain_header = header()

  local arguments, entry_head = ARGV, pack_bytes(ENTRY_HEAD, 1, micros(now))
  for i = first, #arguments, 3 do
    local id, input, links = arguments[i], arguments[i + 1], arguments[i + 2] ~= '' and arguments[i + 2]
    if links then
      call('HSET', run_prefix .. id, 'h', linked_header, 'i', input, 'l', links, unpack(fields))
    else
      call('HSET', run_prefix .. id, 'h', plain_header, 'i', input, unpack(fields))
    end
    for at = 1, #roots do
      local root = roots[at]
      if root.entries and #input <= LARGEST_CARRIED then
        local n = root.entries.n + 1
        root.entries[n], root.entries.n = entry_head .. id .. root.after_id .. (root.job.reads[1] and input or ''), n
      else
        enqueue(root.job, id .. root.job.position, root.due)
      end
    end
    run.id = id
    index_run('ZADD', status, links)
  end
end
