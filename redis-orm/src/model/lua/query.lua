-- Picks the cheapest way through the indexes, and goes a bounded distance along it.
--
-- ARGV[1]  layout
-- ARGV[2]  packed: the labels that the query uses; the filter's conjuncts; the fields to read
-- ARGV[3]  packed: what is wanted (`plan`, `count`, `members` or `rows`); whether to report ids in need of mending;
--          whether a path in order goes backwards, as every other does; matches to skip; matches to give;
--          matches needed in all; members to look at; the most candidates that may be sorted;
--          the matches that make a further step unlikely, or 0 once the walk has its end;
--          the paths, each {in order, conjunct it serves or 0, range ends}
--
-- Gives {status, path, its candidates, path with the fewest, how few, left to skip, looked at,
--        range, member, hits, rest}
-- The walk stopped in that range at that member; range 0 means that it is over. `hits` has two items for each
-- match: its member, and then its packed fields, or its memo on a path that is not in order, or nothing.
-- If a further step is likely, `rest` has the ends of the ranges that are left, and the candidates are theirs.
-- luacheck: read globals t call id_of is_marked sweep settle matches

local labels, conjuncts, fields = cmsgpack.unpack(ARGV[2])
local want, wary, backwards, skip, left, needed, budget, sortable, enough, paths = cmsgpack.unpack(ARGV[3])
local hits, rest, looked_at, bytes = {}, {}, 0, 0

local function interrupt(status, label)
  return { status, 1, 0, 1, 0, skip, 0, 0, label or '', hits, rest }
end

local function candidates(bounds)
  local sum = 0
  for at = 1, #bounds, 2 do sum = sum + call('ZLEXCOUNT', t.index, '[' .. bounds[at], '(' .. bounds[at + 1]) end
  return sum
end

-- A path in order stops once it has enough; any other is read whole. Conjuncts are taken to be independent.
local function choose()
  local total, counts = math.max(call('HLEN', t.memos), 1), {}
  local expected, best = total, 1
  for at, path in ipairs(paths) do
    counts[at] = candidates(path[3])
    expected = expected * math.min(counts[at] / total, 1)
    if counts[at] < counts[best] then best = at end
  end
  local chosen, least = best, math.huge
  for at, count in ipairs(counts) do
    local cost = count <= sortable and count * 1.5 or math.huge
    if paths[at][1] then cost = count * math.min(needed / math.max(expected, 1), 1) end
    if cost < least then chosen, least = at, cost end
  end
  return chosen, counts[chosen], best, counts[best]
end

-- Skips by rank in a range whose every member matches. Gives the last member skipped, unless all were.
local function leap(low, high)
  local size = call('ZLEXCOUNT', t.index, '[' .. low, '(' .. high)
  if size <= skip then
    skip = skip - size
    return nil
  end
  local before = call('ZLEXCOUNT', t.index, '-', '(' .. low)
  local rank = backwards and before + size - skip or before + skip - 1
  skip = 0
  return call('ZRANGE', t.index, rank, rank)[1]
end

local function take(member, id, memo, in_order)
  if in_order and skip > 0 then
    skip = skip - 1
    return
  end
  local payload = not in_order and memo or ''
  if in_order and want == 'rows' then
    payload = cmsgpack.pack(call('HMGET', t.stem .. 'r:' .. (id or id_of(member)), unpack(fields)))
  end
  local size = #hits
  hits[size + 1], hits[size + 2] = member, payload
  bytes, left = bytes + #payload, left - 1
end

-- Goes through one range. Gives the member that it stopped at, if it stopped early.
local function walk(low, high, in_order, residue)
  local from, to = backwards and '(' .. high or '[' .. low, backwards and '[' .. low or '(' .. high
  if in_order and #residue == 0 and skip > 0 then
    local last = leap(low, high)
    if not last then return nil end
    from = '(' .. last
  end
  repeat
    local size = math.min(#residue > 0 and (left + skip) * 4 + 8 or left, 128)
    local chunk = backwards and call('ZRANGE', t.index, from, to, 'BYLEX', 'REV', 'LIMIT', '0', size)
      or call('ZRANGE', t.index, from, to, 'BYLEX', 'LIMIT', '0', size)
    local ids, memos = {}, {}
    if #chunk > 0 and (#residue > 0 or not in_order) then
      -- A copy has its size from the start.
      ids = { unpack(chunk) }
      for at = 1, #ids do ids[at] = id_of(ids[at]) end
      memos = call('HMGET', t.memos, unpack(ids))
    end
    for at = 1, #chunk do
      local memo = memos[at]
      if memo ~= false and matches(residue, memo, false) then take(chunk[at], ids[at], memo, in_order) end
      looked_at, bytes = looked_at + 1, bytes + (memo and #memo or 0)
      if left == 0 or looked_at >= budget or bytes > 500000 then return chunk[at] end
    end
    from = chunk[size] and '(' .. chunk[size]
  until not from
end

-- Puts in `rest` the ranges that are left once the one at `first` has been walked as far as the member `last`.
-- Each now ends at its last member, so that the walk does not follow a writer.
-- Gives how many members they hold.
local function fix_ends(bounds, first, last)
  if backwards then bounds[first + 1] = last else bounds[first] = last .. '\0' end
  local count = 0
  for at = first, #bounds, 2 do
    local low, high = bounds[at], bounds[at + 1]
    local far = backwards and call('ZRANGE', t.index, '[' .. low, '(' .. high, 'BYLEX', 'LIMIT', '0', '2')
      or call('ZRANGE', t.index, '(' .. high, '[' .. low, 'BYLEX', 'REV', 'LIMIT', '0', '2')
    if far[1] then
      count = count + (far[2] and candidates({ low, high }) or 1)
      local size = #rest
      rest[size + 1], rest[size + 2] = backwards and far[1] or low, backwards and high or far[1] .. '\0'
    end
  end
  return count
end

local _, more = sweep(t, 200)
if t.unsettled then settle(t) end
if more then return interrupt('expired') end

if #labels > 0 then
  local names = {}
  for at, label in ipairs(labels) do names[at] = 'state:' .. label end
  for at, state in ipairs(call('HMGET', t.schema, unpack(names))) do
    local label = labels[at]
    if state ~= 'ready' and call('EXISTS', t.memos) == 1 then return interrupt('unready', label) end
    if wary and t.mixed and is_marked(t, label, '?') then return interrupt('dirty') end
  end
end

local chosen, count, best, fewest = 1, 0, 1, 0
if #paths > 1 or want == 'plan' then
  chosen, count, best, fewest = choose()
elseif want == 'count' then
  count = candidates(paths[1][3])
end
if want == 'members' or want == 'rows' then
  local in_order, serves, bounds = unpack(paths[chosen])
  if not in_order then left, backwards = budget, true end
  if serves > 0 then table.remove(conjuncts, serves) end
  for at = 1, #bounds, 2 do
    local last = walk(bounds[at], bounds[at + 1], in_order, conjuncts)
    if last then
      if #hits < 2 * enough or (enough > 0 and not in_order) then
        count = fix_ends(bounds, at, last)
        if count == 0 then break end
      end
      return { 'ok', chosen, count, best, fewest, skip, looked_at, (at + 1) / 2, last, hits, rest }
    end
  end
end
return { 'ok', chosen, count, best, fewest, skip, looked_at, 0, '', hits, rest }
