-- Gives a turn to the nested scopes that are first in some lanes of scopes, and moves them to the back.
-- ARGV: layout, how many entries to take from each lane, the lanes, 1 to ignore delays.
-- Gives this scope's directory, and for each of those scopes its path and its directory.

-- include workflow/store/lib/writes.lua

local due_by, visited, seen = table.remove(ARGV) == '1' and '+inf' or now, {}, {}

local function visit(lane, member)
  local path, inner_lane = string.match(member, '^([^:]*):(.*)$')
  local inner = path and tag .. path
  local due = inner and tonumber(call('ZSCORE', inner .. ':lanes', inner_lane))
  local queues = due and paused_queues(inner)
  -- A lane that a scope inside this one has paused is left out, until that scope shows it again.
  if not due or is_paused(inner_lane, queues) then
    return remove_timed(lane, member)
  end
  add_timed(lane, wait_for(inner_lane, due) > 0 and due or now, member)
  if not seen[path] then
    seen[path], visited[#visited + 1] = true, { path, list_lanes(inner .. ':lanes', queues) }
  end
end

for i = 3, #ARGV do
  local lane = ARGV[i]
  touched[lane] = true
  local has_delays = sub(lane, 1, 1) == LANE_SCOPE_TASKS and #lane > 1
  local count = is_paused(lane, paused) and 0 or tonumber(ARGV[2])
  for _, member in ipairs((peek(lane, count, has_delays and due_by or now))) do
    visit(lane, member)
  end
end
commit()
return { list_lanes(directory, paused), visited }
