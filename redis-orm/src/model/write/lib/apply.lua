-- Applying ops that have passed their checks.

-- include model/store/lib/registry.lua

-- Removes the records that a replace collides with, so that it goes on as a create.
local function remove_displaced(shard, op, notes)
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
  op.members = op.members .. cmsgpack.pack('0', mark .. suffix_of(op.memo, op.id))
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
local function store_defaults(registry, op)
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
local function keep_foreign_entries(registry, op, changes)
  keep_entries(op, registry.foreign)
  for _, label in ipairs((changes or not op.old_memo) and registry.foreign or {}) do
    add_mark(op, label .. (registry.states[label] == BUILDING and UNBUILT_MARK or STALE_MARK))
  end
end

-- Makes the index agree with the op's memo, and adds the id and the memo to `memos` if that is new.
local function write_members(shard, op, memos)
  local id, old, new = op.id, op.old_memo, op.memo
  if new ~= old or op.kind == REINDEX then call('ZADD', shard.index, cmsgpack.unpack(op.members)) end
  if new == old then return end
  if old then
    local wanted, stale = {}, {}
    for _, member in ipairs(members_of(new, id)) do wanted[member] = true end
    for _, member in ipairs(members_of(old, id)) do
      if not wanted[member] then stale[#stale + 1] = member end
    end
    call_in_pieces('ZREM', shard.index, stale)
  end
  if #new > WIDE_MEMO then call('HSET', shard.schema, 'wide', 1) end
  local size = #memos
  memos[size + 1], memos[size + 2] = id, new
end

local function write_hash(shard, op, changes)
  if changes then call('HSET', op.key, cmsgpack.unpack(op.sets)) end
  if op.removes and op.exists then call('HDEL', op.key, unpack(op.removes)) end
  if op.ttl and (op.renews or not op.exists) then set_deadline(shard, op.id, shard.now + op.ttl) end
  if op.kind == REINDEX then
    -- The hash is the truth about its deadline too.
    local deadline = call('PEXPIRETIME', op.key)
    if deadline > 0 then set_deadline(shard, op.id, deadline) else call('ZREM', shard.deadlines, op.id) end
  end
end

local function apply_section(shard, ops, notes)
  local memos, registry = {}, shard.registry
  if registry then store_registry(shard, registry) end
  for at = 1, #ops do
    local op = ops[at]
    if op.kind == DELETE then
      remove_record(shard, op.id)
    elseif op.kind ~= GUARD then
      if op.kind == REPLACE then remove_displaced(shard, op, notes) end
      if op.keeps then keep_entries(op, op.keeps) end
      local changes = (op.defaults and store_defaults(registry, op)) or op.kind ~= REINDEX
      if registry then keep_foreign_entries(registry, op, changes) end
      write_members(shard, op, memos)
      write_hash(shard, op, changes)
    end
  end
  call_in_pieces('HSET', shard.memos, memos)
  -- A record with no deadline may have joined a shard whose keys were to expire.
  if shard.ends then shard.changed = true end
end
