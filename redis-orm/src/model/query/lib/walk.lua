-- Walking ranges of the index. A `walk` has what is asked for
--   in_order   whether the members come in the query's order
--   backwards  whether to go from the last member to the first
--   tests      the conditions that a member's record has yet to pass
--   tests_ids  whether those conditions are on generated ids too, which memos do not hold
--   fields     the fields to read of each match, or false
--   memos      a list for each match's memo, or false if those are not wanted
--   point      the entry of all the members that it walks, if they share one
--   points     entries that every match has, whose members are in the order of ids
--   budget     the members that it may look at
-- and how far it has come
--   skip, left         the matches to leave out, and then those to give
--   matches, rows      each match's member; its packed fields, if those are wanted
--   looked_at, bytes   the members that it has looked at, and the bytes that it has read
--   is_untidy          set if it met an evicted record, in a script that may not remove it

-- include model/store/lib/expiry.lua
-- include model/query/lib/filter.lua
-- include model/query/lib/intersect.lua

local MOST_BYTES = 500000

local function count_members(shard, ranges)
  local sum = 0
  for at = 1, #ranges, 2 do sum = sum + call('ZLEXCOUNT', shard.index, '[' .. ranges[at], '(' .. ranges[at + 1]) end
  return sum
end

-- Skips by rank, in a range whose every member matches. It gives the last member skipped, unless all were.
local function skip_by_rank(shard, walk, low, high)
  local size, skip = call('ZLEXCOUNT', shard.index, '[' .. low, '(' .. high), walk.skip
  walk.skip = math.max(skip - size, 0)
  if size <= skip then return nil end
  local before = call('ZLEXCOUNT', shard.index, '-', '(' .. low)
  local rank = walk.backwards and before + size - skip or before + skip - 1
  return call('ZRANGE', shard.index, rank, rank)[1]
end

-- Looks at each of these members in turn. It gives the one that it stopped at, if the walk has had enough.
local function look_at(shard, walk, members)
  local tests, fields, matches, in_order = walk.tests, walk.fields, walk.matches, walk.in_order
  local skip, left, looked_at, bytes, budget = walk.skip, walk.left, walk.looked_at, walk.bytes, walk.budget
  local checks_keys, ids, memos, stop = shard.backlog or may_have_evicted(shard), nil, nil, nil
  if #tests > 0 or walk.memos then
    -- Copying the list makes a table of the right size at once, which is quicker than growing one.
    ids = { unpack(members) }
    for at = 1, #ids do ids[at] = id_of(ids[at]) end
    memos = call('HMGET', shard.memos, unpack(ids))
  end
  for at = 1, #members do
    local member, memo = members[at], memos and memos[at]
    local tested = memo
    if memo and walk.tests_ids then tested = SEPARATOR .. PRIMARY .. SEPARATOR .. ids[at] .. memo end
    if not memos or (memo and passes(tests, tested, false)) then
      if checks_keys and (not has_key(shard, id_of(member)) or shard.backlog and is_expired(shard, id_of(member))) then
        if SWEEPS == 0 then
          walk.is_untidy = true
          return member
        end
        bytes = bytes + remove_record(shard, id_of(member)) * BYTES_PER_WORK
      elseif in_order and skip > 0 then
        skip = skip - 1
      else
        local count = #matches + 1
        matches[count], left = member, left - 1
        if walk.memos then walk.memos[count] = memo end
        if fields then
          local row = packed_record(shard, ids and ids[at] or id_of(member), fields)
          walk.rows[count], bytes = row, bytes + #row
        end
      end
    end
    looked_at, bytes = looked_at + 1, bytes + #member + (memo and #memo or 0)
    if left == 0 or looked_at >= budget or bytes > MOST_BYTES then
      stop = member
      break
    end
  end
  walk.skip, walk.left, walk.looked_at, walk.bytes = skip, left, looked_at, bytes
  return stop
end

-- Walks one range. It gives the member that it stopped at, if it stopped early.
local function walk_range(shard, walk, low, high)
  local from, to = '[' .. low, '(' .. high
  if walk.backwards then from, to = to, from end
  -- An evicted or expired record still has its rank.
  if walk.in_order and #walk.tests == 0 and walk.skip > 0 and not (shard.backlog or may_have_evicted(shard)) then
    local last = skip_by_rank(shard, walk, low, high)
    if not last then return nil end
    from = '(' .. last
  end
  repeat
    local wanted = walk.left + walk.skip
    -- It reads as many members as are likely to hold those matches, judging by what it has seen.
    if #walk.tests > 0 then wanted = wanted * math.max(4, math.floor(walk.looked_at / (#walk.matches + 1))) + 8 end
    local size = math.min(wanted, shard.wide and 4 or 128)
    local members = walk.backwards and call('ZRANGE', shard.index, from, to, 'BYLEX', 'REV', 'LIMIT', '0', size)
      or call('ZRANGE', shard.index, from, to, 'BYLEX', 'LIMIT', '0', size)
    local candidates = walk.point and intersect(shard, walk, members) or members
    local stop = #candidates > 0 and look_at(shard, walk, candidates)
    if stop then return stop end
    walk.looked_at = walk.looked_at + #members - #candidates
    if walk.looked_at >= walk.budget then return members[#members] end
    from = members[size] and '(' .. members[size]
  until not from
end

-- Walks the ranges in turn. If it stops early, it gives the member that it stopped at and the ranges that are left.
local function walk_ranges(shard, walk, ranges)
  for at = 1, #ranges, 2 do
    local stop = walk_range(shard, walk, ranges[at], ranges[at + 1])
    if stop then
      local rest = walk.backwards and { ranges[at], stop } or { stop .. '\0', ranges[at + 1] }
      for later = at + 2, #ranges do rest[#rest + 1] = ranges[later] end
      return stop, rest
    end
  end
end

-- Ends each range at the last member that it has now, so that later steps do not follow a writer.
-- It gives those of the ranges that have members, and the number of their members.
local function fix_ends(shard, ranges, backwards)
  local fixed, count = {}, 0
  for at = 1, #ranges, 2 do
    local low, high = ranges[at], ranges[at + 1]
    local last = backwards and call('ZRANGE', shard.index, '[' .. low, '(' .. high, 'BYLEX', 'LIMIT', '0', '2')
      or call('ZRANGE', shard.index, '(' .. high, '[' .. low, 'BYLEX', 'REV', 'LIMIT', '0', '2')
    if last[1] then
      count = count + (last[2] and count_members(shard, { low, high }) or 1)
      local size = #fixed
      fixed[size + 1], fixed[size + 2] = backwards and last[1] or low, backwards and high or last[1] .. '\0'
    end
  end
  return fixed, count
end
