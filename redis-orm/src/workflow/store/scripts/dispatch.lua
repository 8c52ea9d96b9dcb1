-- Records the results of a worker's finished tasks, and then claims new tasks for it. Every claim is made here.
-- ARGV: layout, the claim's token, the lease, how many to claim, 1 to ignore delays, the grade and the time of the
--   last entry that may be claimed, from a worker further out the lanes that it knows or else '', the number of lanes,
--   each lane's name and grade in order, then groups of results.
--   A group is a lease, how many tasks it claimed, 1 if the worker has no more of them, the number of
--   results, their tasks, and for each its verdict and its detail.
-- Gives the claims of each lane, the directory, and if it claimed a suspect how long its last attempt can have lived.
-- A claim is an entry that carries its item, or the values of the fields that its job reads.

-- include workflow/store/lib/results.lua
-- include workflow/store/lib/claiming.lua

local due_by, last_grade, last_time = ARGV[5] == '1' and '+inf' or now, tonumber(ARGV[6]), tonumber(ARGV[7])
local lane_count = tonumber(ARGV[9])

-- Records the group of results whose arguments start at `at`. Gives where the next group starts.
local function record_group(at)
  local lease, size, is_last, count = ARGV[at], tonumber(ARGV[at + 1]), ARGV[at + 2] == '1', tonumber(ARGV[at + 3])
  local recorded = record_results(lease_token(lease), ARGV, at + 4, count)
  if recorded == size or recorded > 0 and call('HINCRBY', claims, '#' .. lease, recorded) == size then
    end_lease(lease)
  elseif is_last then
    -- A fail-over has lost a result, or a run was deleted.
    end_lease(lease, HAND_BACK)
  end
  return at + 4 + 3 * count
end

-- Drops what was taken from a source, and puts what was claimed under one lease. Gives the reply for its lane.
local function close_source(source)
  drop(source.lane, source.taken)
  if source.claimed[1] then
    local lease, n = token .. source.lane, new_claims.n + 2
    add_timed(lease_lane(lease), math.ceil(now + ARGV[3]), lease)
    new_claims[n - 1], new_claims[n], new_claims.n = lease, table.concat(source.claimed, ' '), n
  else
    -- Someone else may have deleted the lane's key, and workers would keep asking for it.
    touched[source.lane] = true
  end
  return source.reply
end

local group = 10 + 2 * lane_count
while ARGV[group] do
  group = record_group(group)
end

local sources = {}
for i = 1, lane_count do
  sources[i] = open_source(ARGV[8 + 2 * i], tonumber(ARGV[9 + 2 * i]))
end
if ARGV[8] ~= '' then
  yield_to_unknown_lanes(sources, ARGV[8])
end
while may_claim() do
  local source, limit = first_source(sources, last_grade, last_time, room, due_by)
  if not source then
    break
  end
  claim_from(source, limit)
end
for i = 1, lane_count do
  sources[i] = close_source(sources[i])
end
commit()
return { sources, list_lanes(directory, paused), suspect_lived }
