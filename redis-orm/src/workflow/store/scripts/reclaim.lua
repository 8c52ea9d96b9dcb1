-- Removes the graphs of a workflow that have gone unused from one registration to the next. The first marks a
-- graph with the id of the workflow's newest run, and starting a run of the graph removes the mark. So a graph that
-- has its mark has no runs once all the workflow's runs are newer than that.
-- ARGV: layout, the workflow, the graph that has been registered, a cursor that is 0 at first. Gives the next cursor.

-- include workflow/store/lib/tolerant.lua
-- include workflow/store/lib/run.lua

local workflow, registered = ARGV[2], ARGV[3]

local function has_runs_up_to(ids)
  for at = 1, #ids, ID_SIZE do
    for _, status in ipairs(STATUSES) do
      if call('ZLEXCOUNT', runs_key(workflow .. ':' .. status), '-', '[' .. sub(ids, at, at + ID_SIZE - 1)) > 0 then
        return true
      end
    end
  end
  return false
end

local function consider(graph, size)
  local mark, plan = call('HGET', stem, 'unused:' .. graph), 'plan:' .. graph .. ':'
  if not mark then
    call('HSET', stem, 'unused:' .. graph, newest_runs(workflow))
  elseif not has_runs_up_to(mark) then
    local fields = { 'unused:' .. graph, 'graph:' .. graph, plan .. 'outline' }
    for position = 0, size - 1 do
      fields[position + 4] = plan .. position
    end
    call('HDEL', stem, unpack(fields))
  end
end

call('HDEL', stem, 'unused:' .. registered)
local page = call('HSCAN', stem, ARGV[4], 'MATCH', 'plan:*:outline', 'COUNT', '500')
for i = 2, #page[2], 2 do
  local graph, owner, size = string.match(page[2][i - 1], ':(.*):'), cmsgpack.unpack(page[2][i])
  if owner == workflow and graph ~= registered then
    consider(graph, size)
  end
end
return page[1]
