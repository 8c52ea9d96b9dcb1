-- Creates runs of one graph.
-- ARGV: layout, graph, the packed options, then for each run its id, its input, and its links or ''.
--   The options are the status (prepared or running), the priority as it ends the names of lanes, and, each false
--   if there is none: the ttl, the ttl after a failure, a start time, a wait, and a `start_once` key. Last is
--   whether the one run leaves a receipt.
-- Gives the id and graph of the run that already has the key, or nil.

-- include workflow/store/lib/plan.lua
-- include workflow/store/lib/entry.lua

-- Inputs up to this size are carried by the entries of the run's first jobs.
local LARGEST_CARRIED = 512

local graph, status, priority, ttl, failed_ttl, at, wait, once, has_receipt = ARGV[2], cmsgpack.unpack(ARGV[3])
at = wait and now + wait or at or nil

local receipt = has_receipt and stem .. ':receipt:' .. ARGV[4]
if receipt and call('EXISTS', receipt, run_prefix .. ARGV[4]) > 0 then
  return false
end

local plan = plan_of(graph)
if not plan.outline then
  return redis.error_reply('NOGRAPH the graph is not stored')
end

call('HDEL', stem, 'unused:' .. graph)
if receipt then
  call('SET', receipt, '1')
end

-- The fields and values that every run of the call has. The header is filled in below.
local common = { 'h', false }

if once then
  local holder = call('HGET', stem .. ':once', once)
  if holder and find(holder) then
    return { holder, run.graph }
  end
  call('HSET', stem .. ':once', once, ARGV[4])
  common[3], common[4] = 'k', once
end

if failed_ttl then
  common[#common + 1], common[#common + 2] = 't', failed_ttl
end

run.priority = priority

-- The jobs that come after none. One that is ready now has `entries`, the batch of its lane.
local roots = {}
for i, position in ipairs(status == RUN_RUNNING and plan.outline.phases[1] or {}) do
  local job = plan[position]
  local record, due = ready_record(job, at)
  common[#common + 1], common[#common + 2] = position, record
  local entries = not due and pushes_to(lane_of(LANE_READY, job))
  roots[i] = { job = job, due = due, entries = entries, after_id = position .. '\0' }
end

run.plan, run.graph, run.status, run.started = plan, graph, status, status == RUN_RUNNING and now or 0
run.open, run.failed, run.phase, run.ended, run.expires = #roots, 0, 1, 0, 0
run.watched, run.has_job_keys, run.ttl, run.linked = 0, 0, ttl or -1, 1
local linked_header = header()
run.linked = 0
local plain_header = header()

local entry_head = pack_bytes(ENTRY_HEAD, 1, micros(now))
local arguments = ARGV
for i = 4, #arguments, 3 do
  local id, input, links = arguments[i], arguments[i + 1], arguments[i + 2] ~= '' and arguments[i + 2]
  if links then
    common[2] = linked_header
    call('HSET', run_prefix .. id, 'i', input, 'l', links, unpack(common))
  else
    common[2] = plain_header
    call('HSET', run_prefix .. id, 'i', input, unpack(common))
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
commit()
return false
