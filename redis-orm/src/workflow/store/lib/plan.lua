-- A plan is what scripts need of a graph: `plan.outline` of the whole, and `plan[position]` of each job. A part
-- is read when it is first used, so a large graph costs no more than a small one. A missing part is false.

-- include workflow/store/lib/partition.lua

local function read_part(plan, name)
  local part = call('HGET', stem, plan.prefix .. name)
  if part and name == 'outline' then
    local workflow, size, main, on_failure, finally = cmsgpack.unpack(part)
    -- `index_run` keeps its batches for this workflow's indexes under `ZADD` and `ZREM`.
    part = { workflow = workflow, size = size, phases = { main, on_failure, finally }, ZADD = {}, ZREM = {} }
  elseif part then
    local queue, reads, followers, precursors, delay, is_handler, allow_failure, fans_out, is_limited, times_out =
      cmsgpack.unpack(part)
    part = {
      position = name, queue = queue, reads = reads, followers = followers,
      precursors = precursors, delay = delay, is_handler = is_handler, allow_failure = allow_failure, fans_out = fans_out,
      is_limited = is_limited, times_out = times_out,
    }
  end
  plan[name] = part
  return part
end

-- The plans that this call has used, by fingerprint.
local plans, LAZY = {}, { __index = read_part }

local function plan_of(graph)
  plans[graph] = plans[graph] or setmetatable({ prefix = 'plan:' .. graph .. ':' }, LAZY)
  return plans[graph]
end
