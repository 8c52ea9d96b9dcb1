-- Testing a record's memo against a filter. A node is one of
--   {'has', needle, wanted}   the memo holds this entry, or does not
--   {'in', needle, bounds}    the entry that starts so is in a range; `bounds` are the ranges' sorted ends
--   {'all', nodes}, {'any', nodes}
-- luacheck: read globals find LABEL

local byte = string.byte

-- Whether the entry that starts after `at` sorts before `bound`. Lua's own `<` follows the locale.
local function is_below(memo, at, bound)
  -- A call costs more than its bytes, and three settle most numbers.
  for offset = LABEL + 1, #bound, 3 do
    local a, b, c = byte(memo, at + offset, at + offset + 2)
    local x, y, z = byte(bound, offset, offset + 2)
    if a ~= x then return a < x end
    if y and b ~= y then return b < y end
    if z and c ~= z then return c < z end
  end
  return false
end

local function is_within(memo, at, bounds)
  local passed, high = 0, #bounds
  while passed < high do
    local middle = passed + high + 1
    middle = (middle - middle % 2) / 2
    if is_below(memo, at, bounds[middle]) then high = middle - 1 else passed = middle end
  end
  return passed % 2 == 1
end

-- Whether any of the nodes holds, or else whether all do.
local function matches(nodes, memo, any)
  for n = 1, #nodes do
    local node = nodes[n]
    local kind = node[1]
    local holds
    if kind == 'has' then
      holds = (find(memo, node[2], 1, true) ~= nil) == node[3]
    elseif kind == 'in' then
      local at = find(memo, node[2], 1, true)
      holds = at ~= nil and is_within(memo, at, node[3])
    else
      holds = matches(node[2], memo, kind == 'any')
    end
    if holds == any then return any end
  end
  return not any
end
