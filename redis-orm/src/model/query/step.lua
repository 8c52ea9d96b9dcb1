-- Picks the cheapest of some paths through the indexes, and goes a bounded distance along it.
-- `Step` in step.rs says what each argument means. A list of ranges is flat: low, high, low, high and so on.
--
-- KEYS   the shard's schema key
-- ARGV   the layout; what all steps of a query share, packed; what this step asks for, packed
-- Reply  {code, body}, and by the code the body is
--          EXPIRED, MARKED  ''
--          NOT_READY        the index's label
--          UNKNOWN_VARIANT  the member that has it
--          CHOSE            {the offer's number, its number of members}
--          WALKED           {the offer's number, each match's member, their memos or {}, their packed fields or {},
--                            false at the path's end or else a pause}
--        A pause is {the last member looked at, the ranges left, their number of members or false,
--        what is left to skip, the members looked at, false or {the smallest offer's number, its number of members}}.

-- include model/query/lib/walk.lua

-- Gives the reply that says why the indexes with these labels cannot answer yet, if they cannot.
local function why_unusable(shard, signature, labels, minds_marks, unknown_variants)
  -- If the registry fits the caller, all its indexes are ready. If no writer has lacked one, nothing is marked.
  if #labels > 0 and (shard.fits ~= signature or shard.mixed) then
    local fields = {}
    for at, label in ipairs(labels) do fields[at] = 'state:' .. label end
    for at, state in ipairs(call('HMGET', shard.schema, unpack(fields))) do
      if state ~= READY and call('EXISTS', shard.memos) == 1 then return { NOT_READY, labels[at] } end
      if minds_marks and shard.mixed and is_marked(shard, labels[at], STALE_MARK) then return { MARKED, '' } end
    end
  end
  for at = 1, #unknown_variants, 2 do
    local low, high = '[' .. unknown_variants[at], '(' .. unknown_variants[at + 1]
    local member = call('ZRANGE', shard.index, low, high, 'BYLEX', 'LIMIT', '0', '1')[1]
    if member then return { UNKNOWN_VARIANT, member } end
  end
end

-- Gives the numbers of the cheapest offer and of the smallest, and each offer's number of members.
-- A path in order stops once it has enough, and any other is read whole. Conjuncts are taken to be independent.
local function choose(shard, offers, needed, sortable)
  local total, sizes = math.max(call('HLEN', shard.memos), 1), {}
  local matches_expected, smallest = total, 1
  for at, offer in ipairs(offers) do
    sizes[at] = count_members(shard, offer[4])
    matches_expected = matches_expected * math.min(sizes[at] / total, 1)
    if sizes[at] < sizes[smallest] then smallest = at end
  end
  local cheapest, least = smallest, math.huge
  for at, size in ipairs(sizes) do
    local sequence, share = offers[at][1], math.min(needed / math.max(matches_expected, 1), 1)
    local cost = size <= sortable and size * 1.5 or math.huge
    if sequence == BY_FIRST_KEY and share < 1 then cost = size * share * 1.5 end
    if sequence == IN_ORDER then cost = size * share end
    if cost < least then cheapest, least = at, cost end
  end
  return cheapest, smallest, sizes
end

local function answer(shard)
  local signature, labels, conjuncts, fields, tests_ids, points = cmsgpack.unpack(ARGV[2])
  local want, minds_marks, unknown_variants, skip, take, needed, sortable, fixes_ends_below, budget, offers =
    cmsgpack.unpack(ARGV[3])

  -- With a `backlog` of expired records, a walk removes those that it meets. Only a count needs them all gone.
  if shard.ends and SWEEPS == 1 then
    shard.backlog = select(2, sweep(shard, SWEEP_SIZE))
  elseif shard.ends and count_living(shard) < call('HLEN', shard.memos) then
    return { EXPIRED, '' }
  end
  local refusal = why_unusable(shard, signature, labels, minds_marks, unknown_variants)
  if shard.backlog and (refusal or want == WANT_CHOICE) then return { EXPIRED, '' } end
  if refusal then return refusal end

  local chosen, smallest, sizes = 1, 1, nil
  if #offers > 1 then chosen, smallest, sizes = choose(shard, offers, needed, sortable) end
  local sequence, backwards, serves, ranges, point, needs_memos = unpack(offers[chosen])
  if want == WANT_CHOICE then return { CHOSE, { chosen, sizes and sizes[chosen] or count_members(shard, ranges) } } end

  for at = #serves, 1, -1 do table.remove(conjuncts, serves[at]) end
  local in_order = sequence == IN_ORDER
  -- The client sorts a path that is not in order, and reads the records that it keeps. If it will keep all, they
  -- come at once.
  local reads_rows = want == WANT_ROWS and (in_order or sizes and sizes[chosen] <= take)
  local walk = {
    in_order = in_order, backwards = backwards, tests = conjuncts, tests_ids = tests_ids, budget = budget,
    fields = reads_rows and fields, memos = needs_memos and {}, point = #points > 1 and point, points = points, skip = skip,
    left = in_order and take or sequence == BY_FIRST_KEY and math.min(2 * needed + 8, budget) or budget,
    matches = {}, rows = {}, looked_at = 0, bytes = 0,
  }
  local last, rest = walk_ranges(shard, walk, ranges)
  if walk.is_untidy then return { EXPIRED, '' } end
  local ahead = false
  if last and #walk.matches < fixes_ends_below then rest, ahead = fix_ends(shard, rest, walk.backwards) end
  local pause = last and #rest > 0
    and { last, rest, ahead, walk.skip, walk.looked_at, smallest ~= chosen and { smallest, sizes[smallest] } }
  return { WALKED, { chosen, walk.matches, walk.memos or {}, walk.rows, pause or false } }
end

local shard, differs = open_shard(KEYS[1], ARGV[1])
if differs then return shard.layout end

local reply = answer(shard)
close_shard(shard)
return with_listing(shard, reply)
