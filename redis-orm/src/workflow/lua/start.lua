-- Creates runs of one graph.
-- ARGV: layout, graph, status (p prepared, r running), ttl or -1, start time or '', `start_once` key or '',
--   then for each run its id, its input, and its link or ''.
-- Gives the id and graph of the run that already has the key, or nil.
-- luacheck: read globals call stem now run_prefix plan_of find put save release_phase commit
-- luacheck: globals run

local graph, status, ttl, at, once = ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]

local plan = plan_of(graph)
if not plan then
  return redis.error_reply('NOGRAPH the graph is not stored')
end

if once ~= '' then
  local holder = call('HGET', stem .. ':once', once)
  if holder and find(holder) then
    return { holder, run.graph }
  end
  call('HSET', stem .. ':once', once, ARGV[7])
  put('k', once)
end

run.plan, run.graph, run.status, run.ttl, run.started = plan, graph, status, ttl, status == 'r' and now or 0
run.failed, run.phase, run.watched, run.sprawls, run.ended, run.expires = 0, 1, 0, 0, 0, 0
run.filed_status, run.filed_expires = nil, 0

for i = 7, #ARGV, 3 do
  run.id, run.key, run.open, run.linked = ARGV[i], run_prefix .. ARGV[i], 0, 0
  put('i', ARGV[i + 1])
  if ARGV[i + 2] ~= '' then
    run.linked = 1
    put('l', ARGV[i + 2])
  end
  if status == 'r' then
    release_phase(at)
  end
  save()
end
commit()
return false
