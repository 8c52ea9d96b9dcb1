-- What a replace, a reindexing, or a writer that differs from the registry needs before its op is applied.

-- include model/store/lib/registry.lua

-- Gives a function that prepares one op, and says whether the op changes the record's hash.
local function preparer(shard, notes)
  local registry = shard.registry

  -- Removes the records that a replace collides with, so that it goes on as a create.
  local function remove_displaced(op)
    local ids = op.displaces or {}
    ids[op.id] = op.exists or nil
    for id in pairs(ids) do
      remove_record(shard, id)
      notes[#notes + 1] = { op.position, REMOVED, id, '' }
    end
    op.old_memo, op.exists = false, false
  end

  -- Gives the op a mark, which asks a program that has the index to index the record again.
  local function add_mark(op, mark)
    op.memo = with_entry(op.memo, mark)
  end

  -- Adds to the op's memo the entries that the record has under these labels.
  local function keep_entries(op, labels)
    if #labels == 0 or not op.old_memo then return end
    local is_kept, entries = {}, { op.memo }
    for _, label in ipairs(labels) do is_kept[label] = true end
    for _, entry in ipairs(entries_of(op.old_memo, SEPARATOR)) do
      if is_kept[sub(entry, 1, LABEL_SIZE)] then entries[#entries + 1] = entry end
    end
    op.memo = table.concat(entries)
  end

  -- Stores the defaults by which the record is indexed, and says whether that counts as changing the record.
  local function store_defaults(op)
    local stored = false
    for _, default in ipairs(op.defaults) do
      local field, text, label = unpack(default)
      if registry and constraint_on(registry, { [field] = true }) then
        -- The default could break a constraint that the writer lacks, so a later reindexing is left to store it.
        add_mark(op, label .. STALE_MARK)
      else
        call('HSET', op.key, field, text)
        stored = true
      end
    end
    -- Another program's index may have the field as `None`, and so may a record that it has loaded.
    return stored and registry and #registry.foreign > 0
  end

  -- Keeps the record's entries in the indexes that the writer lacks, and marks it there if it `changes`.
  local function keep_foreign_entries(op, changes)
    keep_entries(op, registry.foreign)
    for _, label in ipairs((changes or not op.old_memo) and registry.foreign or {}) do
      add_mark(op, label .. (registry.states[label] == BUILDING and UNBUILT_MARK or STALE_MARK))
    end
  end

  return function(op)
    if op.kind == REPLACE then remove_displaced(op) end
    if op.keeps then keep_entries(op, op.keeps) end
    local changes = (op.defaults and store_defaults(op)) or op.kind ~= REINDEX
    if registry then keep_foreign_entries(op, changes) end
    return changes
  end
end
