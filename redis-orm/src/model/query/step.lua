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
--          WALKED           {the offer's number, two items for each match, false at the path's end or else a pause}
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
    local _, _, ranges = unpack(offer)
    sizes[at] = count_members(shard, ranges)
    matches_expected = matches_expected * math.min(sizes[at] / total, 1)
    if sizes[at] < sizes[smallest] then smallest = at end
  end
  local cheapest, least = smallest, math.huge
  for at, size in ipairs(sizes) do
    local in_order = unpack(offers[at])
    local cost = size <= sortable and size * 1.5 or math.huge
    if in_order then cost = size * math.min(needed / math.max(matches_expected, 1), 1) end
    if cost < least then cheapest, least = at, cost end
  end
  return cheapest, smallest, sizes
end

local function answer(shard)
  local signature, labels, conjuncts, fields = cmsgpack.unpack(ARGV[2])
  local want, backwards, minds_marks, unknown_variants, skip, take, needed, sortable, fixes_ends_below, budget, offers =
    cmsgpack.unpack(ARGV[3])

  local _, more_expired = sweep(shard, SWEEP_SIZE)
  if more_expired then return { EXPIRED, '' } end
  local refusal = why_unusable(shard, signature, labels, minds_marks, unknown_variants)
  if refusal then return refusal end

  local chosen, smallest, sizes = 1, 1, nil
  if #offers > 1 then chosen, smallest, sizes = choose(shard, offers, needed, sortable) end
  local in_order, serves, ranges = unpack(offers[chosen])
  if want == WANT_CHOICE then return { CHOSE, { chosen, sizes and sizes[chosen] or count_members(shard, ranges) } } end

  if serves > 0 then table.remove(conjuncts, serves) end
  -- A path that is not in order goes backwards, and gives every match for the client to sort.
  local walk = {
    in_order = in_order, backwards = backwards or not in_order, tests = conjuncts, budget = budget,
    fields = in_order and want == WANT_ROWS and fields, skip = skip, left = in_order and take or budget,
    matches = {}, looked_at = 0, bytes = 0,
  }
  local last, rest = walk_ranges(shard, walk, ranges)
  local ahead = false
  if last and #walk.matches < 2 * fixes_ends_below then rest, ahead = fix_ends(shard, rest, walk.backwards) end
  local pause = last and #rest > 0
    and { last, rest, ahead, walk.skip, walk.looked_at, smallest ~= chosen and { smallest, sizes[smallest] } }
  return { WALKED, { chosen, walk.matches, pause or false } }
end

local shard, differs = open_shard(KEYS[1], ARGV[1])
if differs then return shard.layout end

local reply = answer(shard)
close_shard(shard)
return with_listing(shard, reply)
