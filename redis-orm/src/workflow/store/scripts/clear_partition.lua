-- One bounded step of clearing a partition. It removes runs up to an id. Once no run at all is left, it
-- removes the partition's other keys, unless a graph was registered since the partition was marked.
-- ARGV: layout, the mark, the id of the newest run to remove, the partition's workflows.
-- Gives the number of keys removed, 1 if there is more to do, and 1 if the partition is gone.

-- include workflow/store/lib/delete.lua
-- include workflow/store/lib/throughput.lua

local mark, newest = ARGV[2], ARGV[3]
local effort, removed = 600, 0

local function remove_run(index, id)
  find(id)
  run.plan = run.status and plan_of(run.graph)
  if run.plan and run.plan.outline then
    local work, keys = delete_run()
    effort, removed = effort - work, removed + keys
  else
    effort, removed = effort - 1, removed + call('UNLINK', run.key)
    note_leftovers()
  end
  -- A damaged run may not know which index lists it.
  call('ZREM', index, id)
end

-- Gives whether the index still lists any run.
local function clear_index(index)
  for _, id in ipairs(call('ZRANGEBYLEX', index, '-', '[' .. newest, 'LIMIT', '0', math.max(effort, 0))) do
    if effort > 0 then
      remove_run(index, id)
    end
  end
  return call('ZCARD', index) > 0
end

local function remove_lanes()
  for _, lane in ipairs(call('ZRANGE', directory, '0', effort - 1)) do
    if not is_of_scopes(lane) then
      effort, removed, touched[lane] = effort - 1, removed + call('UNLINK', lane_key(lane)), true
    end
  end
  commit()
end

local has_runs = false
for i = 4, #ARGV do
  for _, status in ipairs(STATUSES) do
    has_runs = clear_index(runs_key(ARGV[i] .. ':' .. status)) or has_runs
  end
end
commit()
if removed > 0 then
  signal_workers()
end

local gone = not layout
if effort > 0 and not has_runs and call('HGET', stem, 'clearing') == mark then
  remove_lanes()
  if effort > 0 then
    removed, gone = removed + call('UNLINK', stem, claims, stem .. ':once'), true
    for hour = this_hour - THROUGHPUT_HOURS, this_hour do
      call('UNLINK', throughput_key(stem, hour))
    end
  end
end
return { removed, effort <= 0 and 1 or 0, gone and 1 or 0 }
