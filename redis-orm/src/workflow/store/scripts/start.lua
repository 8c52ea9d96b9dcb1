-- Creates runs of one graph.
-- ARGV: layout, graph, the packed options, then for each run its id, its input, and its links or ''.
-- Gives the id and graph of the run that already has the key, or nil.

-- include workflow/store/lib/create.lua

local graph, options, id, fields = ARGV[2], read_options(ARGV[3]), ARGV[4], {}

local receipt = options.has_receipt and stem .. ':receipt:' .. id
if receipt and call('EXISTS', receipt, run_prefix .. id) > 0 then
  return false
end

run.plan = plan_of(graph)
if not run.plan.outline then
  return redis.error_reply('NOGRAPH the graph is not stored')
end

-- Whether the current run is of this graph, and no worker has yet claimed a job of it. A job that was claimed
-- has a time at which it started, or is due again from when its run did.
local function is_untouched()
  local is_so = run.graph == graph and run.status == RUN_RUNNING
  for _, position in ipairs(is_so and run.plan.outline.phases[1] or {}) do
    local record = call('HGET', claims, run.id .. position) or call('HGET', run.key, position)
    local state, _, _, started, due = unpack_bytes(RECORD, record)
    is_so = is_so and state == TASK_DELAYED and started == 0 and due > run.started
  end
  return is_so
end

-- Gives the current run this call's input, links and time.
local function debounce()
  local at = math.min(options.at, run.started + LONGEST_DEBOUNCE * options.wait)
  local links = ARGV[6] ~= '' and ARGV[6]
  index_run('ZREM', RUN_RUNNING, call('HGET', run.key, 'l'))
  flush()
  index_run('ZADD', RUN_RUNNING, links)
  run.linked = links and 1 or 0
  call('HDEL', run.key, 'l')
  call('HSET', run.key, 'h', header(), 'b', id, 'i', ARGV[5], unpack(links and { 'l', links } or {}))
  for _, position in ipairs(run.plan.outline.phases[1]) do
    local record, due = ready_record(run.plan[position], at)
    call('HSET', run.key, position, record)
    enqueue(run.plan[position], run.id .. position, due)
  end
  commit()
end

if receipt then
  -- Whoever delivered the start shortens this, unless it dies first.
  call('SET', receipt, '1', 'EX', 30 * 24 * 3600)
end

local holder = options.once and call('HGET', stem .. ':once', options.once)
local is_held = holder and find(holder) and (not options.debounces or is_untouched())
if is_held and not options.debounces then
  return { holder, run.graph }
elseif is_held and not (receipt and id < (call('HGET', run.key, 'b') or holder)) then
  debounce()
  return { holder, run.graph }
end
-- A start that a transaction has left behind does not replace a later one's inputs. It gets a run with no key.
if options.once and not is_held then
  call('HSET', stem .. ':once', options.once, id)
  fields = { 'k', options.once }
end
create_runs(graph, options, fields, 4)
commit()
return false
