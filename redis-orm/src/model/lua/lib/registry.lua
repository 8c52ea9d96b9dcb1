-- The registry of a table's indexes, for a writer that may not know exactly those.
-- luacheck: read globals call find sub LABEL living

-- Compares the registry with the writer's `labels`, and changes nothing. The result has
--   states    the state of each index, as it will be once `register` has run
--   new       the writer's labels that are not registered
--   foreign   the registered labels that the writer lacks
--   guards    the descriptions of the unique constraints in force among those
local function survey(t, labels)
  local stored, about = call('HGETALL', t.schema), {}
  local found = { states = {}, new = {}, foreign = {}, guards = {}, own = {} }
  for at = 1, #stored, 2 do
    local kind, label = string.match(stored[at], '^(%a+):(.+)$')
    if kind == 'state' then found.states[label] = stored[at + 1] end
    if kind == 'index' then about[label] = stored[at + 1] end
  end
  local fresh_state = living(t) <= 0 and 'ready' or 'building'
  for at = 1, #labels, LABEL do
    local label = sub(labels, at, at + LABEL - 1)
    found.own[label] = true
    if not found.states[label] then
      found.states[label] = fresh_state
      table.insert(found.new, label)
    end
  end
  for label, state in pairs(found.states) do
    found.unready = found.unready or state ~= 'ready'
    if not found.own[label] then
      table.insert(found.foreign, label)
      local index = state ~= 'building' and cjson.decode(about[label])
      if index and index.unique then table.insert(found.guards, index) end
    end
  end
  return found
end

-- Stores what `survey` found. `about` is a JSON object with the description of each of the writer's labels.
local function register(t, found, layout, signature, about)
  if not t.layout then call('HSET', t.schema, 'layout', layout) end
  if #found.new > 0 then
    about = cjson.decode(about)
    for _, label in ipairs(found.new) do
      call('HSET', t.schema, 'index:' .. label, about[label], 'state:' .. label, found.states[label])
    end
    call('HDEL', t.schema, 'fits', 'cursor')
  end
  if #found.foreign > 0 then
    if not t.mixed then call('HSET', t.schema, 'mixed', 1) end
  elseif not found.unready then
    call('HSET', t.schema, 'fits', signature)
  end
end

-- The name of a constraint that the writer lacks and that `op` could break.
local function endangered(found, op, packed_sets, removes)
  if #found.guards == 0 or packed_sets == '' then return nil end
  local touched, sets = {}, { cmsgpack.unpack(packed_sets) }
  for at = 1, #sets, 2 do touched[sets[at]] = true end
  for _, name in ipairs(op.exists and removes or {}) do touched[name] = true end
  for _, index in ipairs(found.guards) do
    if index.defaulted and (not op.exists or op.kind == 'replace') then return index.name end
    for _, field in ipairs(index.fields) do
      if touched[field] then return index.name end
    end
  end
end

-- The memo of `op` with the old entries of the indexes that the writer lacks. If the record may have
-- changed, each of those gets the entry `?` as well, which asks whoever has that index to mend it.
local function with_foreign(found, op)
  local memo = op.memo
  for entry in string.gmatch(op.old or '', '[^\1]+') do
    local label = sub(entry, 1, LABEL)
    if found.states[label] and not found.own[label] then memo = memo .. entry .. '\1' end
  end
  if op.kind ~= 'index' or not op.old then
    for _, label in ipairs(found.foreign) do
      if not find(memo, '\1' .. label .. '?\1', 1, true) then memo = memo .. label .. '?\1' end
    end
  end
  return memo
end
