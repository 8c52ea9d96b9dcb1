-- Applying ops that have passed their checks.

-- include model/write/lib/prepare.lua

-- Removes the members that the op's memo no longer has. It adds the arguments for the new ones to `members`,
-- and the id and the memo to `memos` if that is new. A reindexing takes no member to be there already.
local function write_members(shard, op, members, memos)
  local id, old, new, rewrites = op.id, op.old_memo, op.memo, op.kind == REINDEX
  if new == old and not rewrites then return end
  local unwanted, stale, count = {}, {}, #members
  for _, member in ipairs(old and members_of(old, id) or {}) do unwanted[member] = true end
  for _, member in ipairs(members_of(new, id)) do
    if rewrites or not unwanted[member] then members[count + 1], members[count + 2], count = '0', member, count + 2 end
    unwanted[member] = nil
  end
  for member in pairs(unwanted) do stale[#stale + 1] = member end
  call_in_pieces('ZREM', shard.index, stale)
  if new == old then return end
  if #new > WIDE_MEMO then call('HSET', shard.schema, 'wide', 1) end
  local size = #memos
  memos[size + 1], memos[size + 2] = id, new
end

local function write_hash(shard, op, changes)
  if changes then call('HSET', op.key, cmsgpack.unpack(op.sets)) end
  if op.removes and op.exists then call('HDEL', op.key, unpack(op.removes)) end
  if op.ttl and (op.renews or not op.exists) then
    set_deadline(shard, op.id, type(op.ttl) == 'string' and tonumber(op.ttl) or shard.now + op.ttl)
  end
  if op.kind == REINDEX then
    -- The hash is the truth about its deadline too.
    local deadline = call('PEXPIRETIME', op.key)
    if deadline > 0 then set_deadline(shard, op.id, deadline) else call('ZREM', shard.deadlines, op.id) end
  end
end

local function apply_section(shard, ops, notes)
  local members, memos, registry, prepare = {}, {}, shard.registry, nil
  if registry then store_registry(shard, registry) end
  note_change(shard)
  for at = 1, #ops do
    local op = ops[at]
    if op.kind == DELETE then
      remove_record(shard, op.id, op.old_memo)
    elseif op.kind ~= GUARD then
      local changes = op.kind ~= REINDEX
      if registry or op.keeps or op.kind == REPLACE then
        prepare = prepare or preparer(shard, notes)
        changes = prepare(op)
      end
      write_members(shard, op, members, memos)
      write_hash(shard, op, changes)
    end
  end
  call_in_pieces('ZADD', shard.index, members)
  call_in_pieces('HSET', shard.memos, memos)
  -- A record with no deadline may have joined a shard whose keys were to expire.
  if shard.ends then shard.changed = true end
end
