-- Scopes. A stem is a partition's tag followed by a scope's path, which is empty at the root.

-- include workflow/store/lib/partition.lua

local tag = string.match(stem, '^.*}')

-- The stems of the scopes that enclose the one with this stem.
local function stems_around(inner)
  local stems = {}
  if inner ~= tag then
    for at in string.gmatch(sub(inner, #tag + 1), '()/') do
      stems[#stems + 1] = sub(inner, 1, #tag + at - 1)
    end
  end
  return stems
end

local outer_stems = stems_around(stem)

-- The queues that are paused in the scope with this stem, be that by a scope around it.
local function paused_queues(inner)
  local queues = (inner == stem and paused_here or inner ~= stem and call('HGET', inner, 'paused')) or ''
  for _, outer in ipairs(inner == stem and outer_stems or stems_around(inner)) do
    queues = queues .. (call('HGET', outer, 'paused') or '')
  end
  return queues
end

local paused = paused_queues(stem)
