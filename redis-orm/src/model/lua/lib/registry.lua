-- The registry of a table's indexes, for a writer that may not know exactly those.
-- luacheck: read globals call find sub LABEL tail_of living list_table

-- The entries that ask for a record to be indexed: while the index is being built, and afterwards.
local UNBUILT, STALE = '??', '?'

local function with_mark(memo, mark)
  return find(memo, '\1' .. mark .. '\1', 1, true) and memo or memo .. mark .. '\1'
end

-- Whether values that are unique under the constraint `ours` are so under `theirs` too.
local function implies(ours, theirs)
  local holds = ours.name == theirs.name
  for at, encoding in ipairs(theirs.encodings) do
    holds = holds and (ours.encodings[at] == encoding or ours.encodings[at] == encoding .. ' folded')
      and (ours.defaulted[at] or not theirs.defaulted[at])
  end
  return holds
end

-- The constraints in force that the writer lacks, and that none of its own stands in for.
local function guards_of(found)
  local ours, guards = {}, {}
  for label, state in pairs(found.states) do
    local index = state ~= 'building' and found.about[label] and cjson.decode(found.about[label])
    if index and index.unique and (state == 'ready' or not found.own[label]) then
      table.insert(found.own[label] and ours or guards, index)
    end
  end
  for _, index in ipairs(ours) do
    for at = #guards, 1, -1 do
      if implies(index, guards[at]) then table.remove(guards, at) end
    end
  end
  return guards
end

-- Compares the registry with the writer's `signature`, and changes nothing. `descriptions` is a JSON object with
-- one for each of the writer's labels, or nothing. The result has
--   states    the state of each index, as it will be once `register` has run
--   new       the writer's labels that are not registered
--   foreign   the registered labels that the writer lacks
--   guards    the descriptions of the unique constraints that it could break
local function survey(t, layout, signature, descriptions)
  local stored, about = call('HGETALL', t.schema), descriptions == '' and {} or cjson.decode(descriptions)
  local found = { layout = layout, signature = signature, about = about, states = {}, new = {}, foreign = {}, own = {} }
  for at = 1, #stored, 2 do
    local kind, label = string.match(stored[at], '^(%a+):(.+)$')
    -- An index that is being dropped is as good as gone: nobody marks it, and a writer that has it starts it anew.
    if kind == 'state' and stored[at + 1] ~= 'dropping' then found.states[label] = stored[at + 1] end
    if kind == 'index' then about[label] = stored[at + 1] end
  end
  local fresh_state = living(t) <= 0 and 'ready' or 'building'
  for at = #layout + 2, #signature, LABEL do
    local label = sub(signature, at, at + LABEL - 1)
    found.own[label] = true
    if not found.states[label] then
      found.states[label] = fresh_state
      table.insert(found.new, label)
    end
  end
  for label, state in pairs(found.states) do
    found.unready = found.unready or state ~= 'ready'
    if not found.own[label] then table.insert(found.foreign, label) end
  end
  found.guards = #found.foreign > 0 and guards_of(found) or {}
  return found
end

-- Stores what `survey` found.
local function register(t, found)
  if not t.layout then
    call('HSET', t.schema, 'layout', found.layout)
    list_table(t, 'inf')
  end
  for _, label in ipairs(found.new) do
    call('HSET', t.schema, 'index:' .. label, found.about[label], 'state:' .. label, found.states[label])
    call('HDEL', t.schema, 'fits')
  end
  if #found.foreign > 0 then
    if not t.mixed then call('HSET', t.schema, 'mixed', 1) end
  elseif not found.unready then
    call('HSET', t.schema, 'fits', found.signature)
  end
end

-- The name of a constraint that the writer lacks, and that a write of the `touched` fields could break.
local function guard_on(found, touched, is_new)
  for _, index in ipairs(found.guards) do
    for at, field in ipairs(index.fields) do
      if touched[field] or (is_new and index.defaulted[at]) then return index.name end
    end
  end
end

-- The same, for the fields that `op` sets and removes.
local function endangered(found, op, packed_sets, removes)
  if #found.guards == 0 or packed_sets == '' then return nil end
  local touched, sets = {}, { cmsgpack.unpack(packed_sets) }
  for at = 1, #sets, 2 do touched[sets[at]] = true end
  for _, name in ipairs(op.exists and removes or {}) do touched[name] = true end
  return guard_on(found, touched, not op.exists or op.kind == 'replace')
end

-- The memo and the packed members `adds`, each with a mark.
local function marked(id, memo, adds, mark)
  return with_mark(memo, mark), adds .. cmsgpack.pack('0', mark .. tail_of(memo, id))
end

-- The `memo` of `op` with the old entries of the indexes that the writer lacks. If the record `changes`,
-- each of those gets a mark as well, which asks whoever has that index to mend it.
-- Also gives the packed members `adds` with those of the marks.
local function with_foreign(found, op, memo, adds, changes)
  for entry in string.gmatch(op.old or '', '[^\1]+') do
    local label = sub(entry, 1, LABEL)
    if found.states[label] and not found.own[label] then memo = memo .. entry .. '\1' end
  end
  if changes or not op.old then
    for _, label in ipairs(found.foreign) do
      memo, adds = marked(op.id, memo, adds, label .. (found.states[label] == 'building' and UNBUILT or STALE))
    end
  end
  return memo, adds
end
