-- Keeping relations true while ops are applied. A shard's `relations` lists those that its writer declares, each
-- {label, the target's escaped name, rule}.

-- include model/write/lib/referrers.lua

-- Gives the functions below, for a call in which some table refers or is referred to.
local function relation_keeper(sections, is_transaction, notes)
  local finder, doomed = referrer_finder(NOW), {}
  -- `planned` has each op that has passed by its key, and a delete for each record that goes with one.
  -- `new_referrer` has, by a target's key, an op of the call that is about to refer to it.
  local keeper, planned, new_referrer = {}, {}, {}
  -- A save of no change binds the record only in a transaction.
  function keeper.plan(op)
    if is_transaction or op.kind ~= GUARD then planned[op.key] = op end
  end
  for _, section in ipairs(sections) do
    finder.adopt(section.shard)
    section.shard.position = section.ops[1].position
  end

  local function is_being_deleted(key)
    return (tonumber(read_hash('HGET', key, DELETING) or 0) or 0) >= NOW
  end

  -- Whether a record will be there after the call, for good.
  local function will_last(key, op)
    if op and (op.kind == DELETE or op.ttl and op.renews) then return false end
    if op and (op.kind == REPLACE or not op.exists) then return not op.ttl end
    return call('PTTL', key) == -1 and not is_being_deleted(key)
  end

  local function why_dangling(shard, op)
    for _, relation in ipairs(op.kind ~= GUARD and op.kind ~= REINDEX and shard.relations or {}) do
      local _, start = find(op.memo, SEPARATOR .. relation[1] .. '=', 1, true)
      local id = start and sub(op.memo, start + 1, find(op.memo, '\0', start, true) - 1)
      if id and not (op.old_memo and has_entry(op.old_memo, relation[1] .. '=' .. id .. '\0')) then
        local key = finder.beside(shard, relation[2]).records .. id
        if key ~= op.key and not will_last(key, planned[key]) then return DANGLING, relation[1], id end
        if key ~= op.key then new_referrer[key] = { shard.name, op.id } end
      end
    end
  end

  -- Checks the records that an op changes, removes or gives a lifetime, and plans for what goes with them.
  local function why_needed(shard, op)
    if op.ttl and op.renews and new_referrer[op.key] then return REFERENCED, unpack(new_referrer[op.key]) end
    if not shard.referrers then return nil end
    -- A long cascade may have removed some of the record's referrers, so no change may save the record from it.
    local changes = op.kind == SAVE or op.kind == UPSERT or op.kind == REPLACE
    if changes and op.exists and is_being_deleted(op.key) then return CONFLICT, '', '' end
    if op.exists and op.ttl and (op.renews or op.kind == REPLACE) then
      local _, refusal = finder.closure(shard, op.id, planned, true)
      if refusal then return unpack(refusal) end
    end
    local ids = op.kind == DELETE and { [op.id] = true } or op.displaces or {}
    for id in pairs(op.displaces or {}) do planned[shard.records .. id] = { kind = DELETE } end
    for id in pairs(ids) do
      local records, refusal = finder.closure(shard, id, planned)
      if refusal then return unpack(refusal) end
      for at = 2, #records do
        table.insert(doomed, records[at])
        planned[records[at].shard.records .. records[at].id] = { kind = DELETE }
      end
    end
  end

  -- Checks an op that stands alone. The others wait for `check_together`.
  function keeper.why_refused(shard, op)
    if is_transaction or op.kind == REPLACE then return nil end
    local code, detail, holder = why_dangling(shard, op)
    if code then return code, detail, holder end
    return why_needed(shard, op)
  end

  -- Checks a transaction or a replace, once all that it removes is known.
  function keeper.check_together()
    for _, check in ipairs({ why_needed, why_dangling }) do
      for _, section in ipairs(sections) do
        for _, op in ipairs(section.passed) do
          local code, detail, holder = nil, nil, nil
          if is_transaction or op.kind == REPLACE then code, detail, holder = check(section.shard, op) end
          if code then
            section.passed, doomed = {}, {}
            return table.insert(notes, { op.position, code, detail, holder })
          end
        end
      end
    end
  end

  -- Tells a table of a relation that refers to it, so that any program that deletes there heeds it.
  local function register(target, name, label, rule)
    local layout, known = unpack(call('HMGET', target.schema, 'layout', 'referrers'))
    local relation = name .. ':' .. label .. ':'
    if not layout or find('/' .. (known or ''), '/' .. relation .. rule .. '/', 1, true) then return end
    local function drop_old(item) return sub(item, 1, #relation) == relation and '' end
    local others = string.gsub(known or '', '[^/]*/', drop_old)
    call('HSET', target.schema, 'referrers', others .. relation .. rule .. '/')
  end

  -- Removes what goes with the ops' records. Call it before they are applied.
  function keeper.remove_doomed()
    for _, record in ipairs(doomed) do remove_record(record.shard, record.id) end
  end

  function keeper.finish(applied)
    for _, section in ipairs(applied and sections or {}) do
      local shard = section.shard
      for _, relation in ipairs(#section.passed > 0 and shard.relations or {}) do
        register(finder.beside(shard, relation[2]), shard.name, relation[1], relation[3])
      end
    end
    for _, shard in ipairs(finder.close()) do
      table.insert(notes, { shard.position, CASCADED, shard.name, shard.listing or '' })
    end
    if #doomed > 0 then table.insert(notes, { 0, CASCADED, sections[1].shard.name, '' }) end
  end

  return keeper
end
