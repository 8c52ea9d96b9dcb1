-- Ruling members out without their memos. The members of one entry are in the order of ids, so those of two entries
-- can be read side by side, and reading a member costs less than reading and testing a memo.

-- include model/store/lib/shard.lua

-- Fewer members than this are not worth the further commands.
local FEWEST_TO_INTERSECT = 16

-- Gives those of some consecutive members of `walk.point` that may match. It leaves out the records that lack
-- another of `walk.points`, unless that entry has too many members among their ids.
local function intersect(shard, walk, members)
  local suffix_at = #walk.point + 1
  for _, point in ipairs(walk.points) do
    if point ~= walk.point and #members >= FEWEST_TO_INTERSECT then
      local low, high = '[' .. point .. sub(members[1], suffix_at), '[' .. point .. sub(members[#members], suffix_at)
      if walk.backwards then low, high = high, low end
      local count = call('ZLEXCOUNT', shard.index, low, high)
      if count <= 2 * #members then
        -- With no upper bound, the server need not compare each member to one.
        local others = call('ZRANGE', shard.index, low, '+', 'BYLEX', 'LIMIT', '0', count)
        local has_point, kept, others_suffix_at = {}, {}, #point + 1
        for at = 1, #others do has_point[sub(others[at], others_suffix_at)] = true end
        for at = 1, #members do
          if has_point[sub(members[at], suffix_at)] then kept[#kept + 1] = members[at] end
        end
        members = kept
      end
    end
  end
  return members
end
