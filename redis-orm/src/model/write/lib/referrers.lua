-- Finding the records that refer to a record, in the other tables of its namespace.
-- A record here is { shard, id }. One that was found also has the `rule` of its relation and its index member, `via`.

-- include model/store/lib/expiry.lua

-- Gives the functions below, which share the shards that they open and count their `work`.
local function referrer_finder(now)
  local finder, shards, opened = { work = 0 }, {}, {}

  -- Makes it use a shard that the script has open.
  function finder.adopt(shard)
    shard.name = string.match(shard.stem, '([^:}]*)}?:$')
    shards[shard.stem] = shard
  end

  -- The table with this escaped name, in the namespace of `shard`.
  function finder.beside(shard, name)
    local head, tail = string.match(shard.stem, '^(.*m:)[^:}]*(}?:)$')
    local stem = head .. name .. tail
    if not shards[stem] then
      finder.adopt((open_shard(stem .. SCHEMA_KEY, nil, now)))
      -- A reply names it by way of an op in the same namespace.
      shards[stem].position = shard.position
      table.insert(opened, shards[stem])
    end
    return shards[stem]
  end

  -- The relations that refer to a shard's records. One whose index was dropped no longer counts.
  local function relations_to(shard)
    if shard.incoming then return shard.incoming end
    shard.incoming = {}
    for name, label, rule in string.gmatch(shard.referrers or '', '([^:/]*):([^:/]*):([^:/]*)/') do
      local from = finder.beside(shard, name)
      local state = call('HGET', from.schema, 'state:' .. label)
      if state and state ~= DROPPING then
        table.insert(shard.incoming, { from = from, label = label, rule = rule, is_ready = state == READY })
      end
    end
    return shard.incoming
  end

  -- Gives the record's next referrer, and notes in its `number` and `after` how far it has come. It gives nil at
  -- the end, false if it has only removed an expired one, and nil and a refusal if an index is not built.
  -- With `skips_leaves`, it leaves out referrers that could go with no more ado.
  function finder.next_referrer(record, skips_leaves)
    local relations = relations_to(record.shard)
    for number = record.number or 1, #relations do
      local relation = relations[number]
      local from, entry = relation.from, relation.label .. '=' .. record.id .. '\0'
      if not relation.is_ready then return nil, { UNBUILT_RELATION, from.name, '' } end
      local after = number == record.number and record.after or entry
      local is_skipped = skips_leaves and relation.rule == CASCADE and not from.referrers
      local high = '(' .. entry .. PAST_VALUES
      local via = not is_skipped and call('ZRANGE', from.index, '(' .. after, high, 'BYLEX', 'LIMIT', '0', '1')[1]
      if via then
        local id = id_of(via)
        record.number, record.after = number, via
        finder.work = finder.work + 4 + call('HSTRLEN', from.memos, id) / 25
        if from == record.shard and id == record.id then return false end
        if has_key(from, id) and not is_expired(from, id) then
          return { shard = from, id = id, rule = relation.rule, entry = entry, via = via }
        end
        remove_record(from, id)
        call('ZREM', from.index, via)
        return false
      end
    end
  end

  -- Whether a referrer's own op ends its reference. A writer that does not declare the relation keeps it.
  local function lets_go(op, found)
    for _, relation in ipairs(found.shard.relations or {}) do
      if relation[1] == sub(found.entry, 1, LABEL_SIZE) and op.kind ~= DELETE then
        return not has_entry(op.memo, found.entry)
      end
    end
    return op.kind == DELETE
  end

  -- Gives all that goes with a record, itself first, or else nil and a refusal: {code, table, id}.
  -- `planned` has the call's ops by key. If the record `stays` for now, any referrer is a refusal.
  function finder.closure(shard, id, planned, stays)
    local records, root = { { shard = shard, id = id } }, shard.records .. id
    local seen = { [root] = true }
    for _, record in ipairs(records) do
      repeat
        local found, refusal = finder.next_referrer(record)
        if refusal then return nil, refusal end
        local key = found and found.shard.records .. found.id
        local op = found and planned[key]
        if found and key ~= root and not (op and lets_go(op, found)) then
          if stays or op or found.rule == RESTRICT then return nil, { REFERENCED, found.shard.name, found.id } end
          if not seen[key] then table.insert(records, found) end
          seen[key] = true
        end
        if found ~= nil and finder.work > SCRIPT_WORK then return nil, { MANY_REFERRERS, '', '' } end
      until found == nil
    end
    return records
  end

  -- Closes the shards that it opened, and gives those that changed.
  function finder.close()
    local changed = {}
    for _, shard in ipairs(opened) do
      if shard.changed then table.insert(changed, shard) end
      close_shard(shard)
    end
    return changed
  end

  return finder
end
