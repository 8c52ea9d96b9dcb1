-- Creates runs of one graph.
-- ARGV: layout, graph, status (prepared or running), ttl or -1, start time or '', `start_once` key or '',
--   then for each run its id, its input, and its link, or '' if the graph has none.
-- Gives the id and graph of the run that already has the key, or nil.

-- include workflow/store/lib/plan.lua
-- include workflow/store/lib/entry.lua

local graph, status, ttl, at, once = ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]

local plan = plan_of(graph)
if not plan.outline then
  return redis.error_reply('NOGRAPH the graph is not stored')
end

-- The fields and values that every run of the call has. The header is filled in below.
local common = { 'h', false }

if once ~= '' then
  local holder = call('HGET', stem .. ':once', once)
  if holder and find(holder) then
    return { holder, run.graph }
  end
  call('HSET', stem .. ':once', once, ARGV[7])
  common[3], common[4] = 'k', once
end

local roots, dues, linked = {}, {}, ARGV[9] ~= ''
for i, position in ipairs(status == RUN_RUNNING and plan.outline.phases[1] or {}) do
  roots[i] = plan[position]
  common[#common + 1] = position
  common[#common + 1], dues[i] = ready_record(roots[i], at)
end

run.plan, run.graph, run.status, run.ttl, run.started = plan, graph, status, ttl, status == RUN_RUNNING and now or 0
run.open, run.failed, run.phase, run.ended, run.expires = #roots, 0, 1, 0, 0
run.watched, run.linked, run.has_job_keys = 0, linked and 1 or 0, 0
common[2] = header()

local arguments = ARGV
for i = 7, #arguments, 3 do
  local id, link = arguments[i], linked and arguments[i + 2]
  if link then
    call('HSET', run_prefix .. id, 'i', arguments[i + 1], 'l', link, unpack(common))
  else
    call('HSET', run_prefix .. id, 'i', arguments[i + 1], unpack(common))
  end
  for root = 1, #roots do
    enqueue(roots[root], id .. roots[root].position, dues[root])
  end
  run.id = id
  index_run('ZADD', status, link)
end
commit()
return false
