-- Counts the members of each value in a range of one field's index, for a bounded number of values.
--
-- KEYS   the shard's schema key
-- ARGV   the layout; the field's name; the range's low end; its high end
-- Reply  for each of the first values: {its entry, its number of members, the field's text in one of them or false}

-- include model/store/lib/memo.lua

local MOST_GROUPS, MOST_BYTES = 400, 500000

local layout, field, low, high = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local shard, differs = open_shard(KEYS[1], layout)
if differs then return shard.layout end

local groups, bytes = {}, 0
while #groups < MOST_GROUPS and bytes < MOST_BYTES do
  local member = call('ZRANGE', shard.index, '[' .. low, '(' .. high, 'BYLEX', 'LIMIT', '0', '1')[1]
  if not member then break end
  local entry = sub(member, 1, (find(member, '\0', 1, true)))
  local text = read_hash('HGET', shard.records .. id_of(member), field) or false
  low = sub(entry, 1, -2) .. SEPARATOR
  groups[#groups + 1] = { entry, call('ZLEXCOUNT', shard.index, '[' .. entry, '(' .. low), text }
  bytes = bytes + #entry + (text and #text or 0)
end
return groups
