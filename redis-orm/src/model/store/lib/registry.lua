-- The registry of a shard's indexes, for a writer that may not have exactly those.

-- include model/store/lib/expiry.lua

-- Compares the registry with the writer's `signature`, and changes nothing. `descriptions` is a JSON object with
-- the description of each of the writer's labels, or is empty. The result has
--   states       the state of each index, as it will be once `store_registry` has run
--   own          the set of the writer's labels
--   new          the writer's labels that are not registered
--   foreign      the registered labels that the writer lacks
--   constraints  the descriptions of the unique constraints that the writer could break
local function compare_registry(shard, layout, signature, descriptions)
  -- Whether values that are unique under the constraint `ours` are unique under `theirs` too.
  local function implies(ours, theirs)
    local holds = ours.name == theirs.name
    for at, encoding in ipairs(theirs.encodings) do
      holds = holds and (ours.encodings[at] == encoding or ours.encodings[at] == encoding .. ' folded')
        and (ours.defaulted[at] or not theirs.defaulted[at])
    end
    return holds
  end

  -- The descriptions of the constraints in force that the writer lacks, and that none of its own implies.
  local function missing_constraints(registry)
    local ours, missing = {}, {}
    for label, state in pairs(registry.states) do
      local description = state ~= BUILDING and registry.descriptions[label]
      local index = description and cjson.decode(description)
      if index and (index.unique or index.target) and (state == READY or not registry.own[label]) then
        table.insert(registry.own[label] and ours or missing, index)
      end
    end
    for _, index in ipairs(ours) do
      for at = #missing, 1, -1 do
        if implies(index, missing[at]) then table.remove(missing, at) end
      end
    end
    return missing
  end

  local registry = {
    layout = layout, signature = signature, descriptions = descriptions == '' and {} or cjson.decode(descriptions),
    states = {}, own = {}, new = {}, foreign = {},
  }
  local stored = call('HGETALL', shard.schema)
  for at = 1, #stored, 2 do
    local kind, label = string.match(stored[at], '^(%a+):(.+)$')
    -- An index that is being dropped counts as gone: nobody marks it, and a writer that has it starts it anew.
    if kind == 'state' and stored[at + 1] ~= DROPPING then registry.states[label] = stored[at + 1] end
    if kind == 'index' then registry.descriptions[label] = stored[at + 1] end
  end
  local first_state = count_living(shard) <= 0 and READY or BUILDING
  for at = #layout + 2, #signature, LABEL_SIZE do
    local label = sub(signature, at, at + LABEL_SIZE - 1)
    registry.own[label] = true
    if not registry.states[label] then
      registry.states[label] = first_state
      table.insert(registry.new, label)
    end
  end
  for label, state in pairs(registry.states) do
    registry.unready = registry.unready or state ~= READY
    if not registry.own[label] then table.insert(registry.foreign, label) end
  end
  registry.constraints = #registry.foreign > 0 and missing_constraints(registry) or {}
  return registry
end

-- Stores what `compare_registry` found.
local function store_registry(shard, registry)
  if not shard.layout then
    call('HSET', shard.schema, 'layout', registry.layout)
    list_table(shard, 'inf')
  end
  for _, label in ipairs(registry.new) do
    local description, state = registry.descriptions[label], registry.states[label]
    call('HSET', shard.schema, 'index:' .. label, description, 'state:' .. label, state)
    call('HDEL', shard.schema, 'fits')
  end
  if #registry.foreign > 0 then
    if not shard.mixed then call('HSET', shard.schema, 'mixed', 1) end
  elseif not registry.unready then
    call('HSET', shard.schema, 'fits', registry.signature)
  end
end

-- The name of a constraint that the writer lacks, and that a write to the set of fields `touched` could break.
local function constraint_on(registry, touched, is_new_record)
  for _, index in ipairs(registry.constraints) do
    for at, field in ipairs(index.fields) do
      if touched[field] or (is_new_record and index.defaulted[at]) then return index.name end
    end
  end
end
