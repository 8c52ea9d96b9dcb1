-- Testing a record's memo against a filter. A node is one of
--   {HAS_ENTRY, needle, wanted}  the memo holds an entry that starts so, or does not
--   {IN_RANGES, needle, bounds}  the entry that starts with the needle is in a range; `bounds` are their sorted ends
--   {ALL_OF, nodes}, {ANY_OF, nodes}

-- include model/store/lib/shard.lua

local byte = string.byte

-- Whether the entry that starts after `at` sorts before `bound`. Lua's own `<` follows the locale.
local function is_below(memo, at, bound)
  -- Each call of `byte` is costly, so it reads three bytes, which is enough to order most numbers.
  for offset = LABEL_SIZE + 1, #bound, 3 do
    local a, b, c = byte(memo, at + offset, at + offset + 2)
    local x, y, z = byte(bound, offset, offset + 2)
    if a ~= x then return a < x end
    if y and b ~= y then return b < y end
    if z and c ~= z then return c < z end
  end
  return false
end

-- An entry is in a range if an odd number of bounds are at or before it.
local function is_within(memo, at, bounds)
  local passed, high = 0, #bounds
  while passed < high do
    local middle = passed + high + 1
    middle = (middle - middle % 2) / 2
    if is_below(memo, at, bounds[middle]) then high = middle - 1 else passed = middle end
  end
  return passed % 2 == 1
end

-- Whether the memo passes all of the nodes, or with `any`, at least one.
local function passes(nodes, memo, any)
  for n = 1, #nodes do
    local node = nodes[n]
    local kind = node[1]
    local holds
    if kind == HAS_ENTRY then
      holds = (find(memo, node[2], 1, true) ~= nil) == node[3]
    elseif kind == IN_RANGES then
      local at = find(memo, node[2], 1, true)
      holds = at ~= nil and is_within(memo, at, node[3])
    else
      holds = passes(node[2], memo, kind == ANY_OF)
    end
    if holds == any then return any end
  end
  return not any
end
