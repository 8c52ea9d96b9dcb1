-- Testing a record's memo against a filter. A node is one of
--   {'has', needle, wanted}   the memo holds this entry, or does not
--   {'in', needle, bounds}    the entry that starts so is in a range; `bounds` are the ranges' sorted ends
--   {'all', nodes}, {'any', nodes}
-- luacheck: read globals find LABEL

local byte = string.byte

-- Whether the entry that starts after `at` sorts before `bound`. Lua's own `<` follows the locale.
local function is_below(memo, at, bound)
  for offset = LABEL + 1, #bound do
    local ours, theirs = byte(memo, at + offset), byte(bound, offset)
    if ours ~= theirs then return ours < theirs end
  end
  return false
end

local function matches(node, memo)
  local kind, subject = node[1], node[2]
  if kind == 'has' then return (find(memo, subject, 1, true) ~= nil) == node[3] end
  if kind == 'in' then
    local at, bounds = find(memo, subject, 1, true), node[3]
    local passed, high = 0, at and #bounds or 0
    while passed < high do
      local middle = passed + high + 1
      middle = (middle - middle % 2) / 2
      if is_below(memo, at, bounds[middle]) then high = middle - 1 else passed = middle end
    end
    return passed % 2 == 1
  end
  local decisive = kind == 'any'
  for at = 1, #subject do
    if matches(subject[at], memo) == decisive then return decisive end
  end
  return not decisive
end
