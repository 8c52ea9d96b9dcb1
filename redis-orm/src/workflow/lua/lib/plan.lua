-- A plan is what scripts need of a graph: `plan.outline` of the whole, and `plan[slot]` of each job. A part
-- is read when it is first used, so a large graph costs no more than a small one. A missing part is false.
-- luacheck: read globals call stem

local plans, LAZY = {}, {}

function LAZY.__index(plan, name)
  local part = call('HGET', stem, plan.prefix .. name)
  if part and name == 'outline' then
    local workflow, size, main, on_failure, finally = cmsgpack.unpack(part)
    part = { workflow = workflow, size = size, phases = { main, on_failure, finally }, ZADD = {}, ZREM = {} }
  elseif part then
    local queue, reads, children, parents, delay, handler, lenient, fan = cmsgpack.unpack(part)
    part = {
      slot = name, queue = queue, ready = 'r' .. queue, reads = reads, children = children, parents = parents,
      delay = delay, handler = handler, lenient = lenient, fan = fan,
    }
  end
  plan[name] = part
  return part
end

local function plan_of(graph)
  plans[graph] = plans[graph] or setmetatable({ prefix = 'plan:' .. graph .. ':' }, LAZY)
  return plans[graph]
end
