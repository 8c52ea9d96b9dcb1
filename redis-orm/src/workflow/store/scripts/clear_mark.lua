-- Begins to clear a partition or the catalogue, by marking its hash. Registering a graph removes the
-- mark, so a hash that still has it holds only the graphs that this script has listed.
-- ARGV: layout, the mark, a cursor that is 0 at first.
-- Gives the next cursor, and for each graph on this page its workflow and the ids, run together, of
-- that workflow's newest run of each status.

-- include workflow/store/lib/tolerant.lua
-- include workflow/store/lib/run.lua

local mark, cursor = ARGV[2], ARGV[3]

local page, workflows = call('HSCAN', stem, cursor, 'MATCH', 'plan:*:outline', 'COUNT', '200'), {}
for i = 2, #page[2], 2 do
  local workflow = cmsgpack.unpack(page[2][i])
  workflows[#workflows + 1] = { workflow, newest_runs(workflow) }
end
if layout and cursor == '0' then
  call('HSET', stem, 'clearing', mark)
end
return { page[1], workflows }
