-- Creates, changes, reindexes and deletes records, with their index members.
--
-- KEYS     the schema key of each table
-- ARGV[1]  `each`: apply the ops that pass; `all`: apply all or none; `none`: only check
-- then, for each table
--          packed: layout, signature, whether any op stores, op count
--          the descriptions of the writer's indexes, or nothing
--   and for each op
--          kind; id; memo; unique claims; the packed names and values of the fields to set; packed terms, or nothing;
--          the packed scores and members that the memo stands for
--
-- Gives notes {op number, code, detail, detail}. An op with no note was applied.
-- luacheck: read globals call now open members call_with purge set_deadline settle
-- luacheck: read globals survey register guard_on marked with_foreign STALE
-- luacheck: read globals SETS MEMBERS notes note terms look_up refuse

-- The client cannot know how many index entries a transaction's records have already.
local MOST_OLD_BYTES, old_bytes = 65536, 0
local mode, tables, batches = ARGV[1], {}, {}

-- Removes the members that the memo `old` stands for, and `new` does not.
local function drop_stale(t, id, old, new)
  local wanted, stale = {}, {}
  for _, member in ipairs(members(new, id)) do wanted[member] = true end
  for _, member in ipairs(members(old, id)) do
    if not wanted[member] then stale[#stale + 1] = member end
  end
  call_with('ZREM', t.index, stale)
end

local function apply(t, op, memos)
  local kind, id = op.kind, op.id
  if kind == 'delete' then return purge(t, id) end
  if kind == 'guard' then return end
  local _, lifetime, renews, removes, keeps, pins = terms(op)
  if kind == 'replace' then
    op.evicts = op.evicts or {}
    op.evicts[id] = op.exists or nil
    for evicted in pairs(op.evicts) do
      purge(t, evicted)
      note(op, 'removed', evicted)
    end
    op.old, op.exists = false, false
  elseif kind == 'index' then
    for _, label in ipairs(keeps or {}) do
      for entry in string.gmatch(op.old or '', '\1(' .. label .. '[^\1]*)') do op.memo = op.memo .. entry .. '\1' end
    end
  end

  local memo, adds, changes = op.memo, ARGV[op.at + MEMBERS], kind ~= 'index'
  for n = 1, pins and #pins or 0 do
    local field, text, label = unpack(pins[n])
    if t.found and guard_on(t.found, { [field] = true }) then
      -- The default could break a constraint that the writer lacks, so it is left for a later mending to store.
      memo, adds = marked(id, memo, adds, label .. STALE)
    else
      call('HSET', op.key, field, text)
      -- Another program's index may have the field as `None`, and so may a record that it has loaded.
      changes = changes or (t.found and #t.found.foreign > 0)
    end
  end
  if t.found then memo, adds = with_foreign(t.found, op, memo, adds, changes) end
  if memo ~= op.old or kind == 'index' then call('ZADD', t.index, cmsgpack.unpack(adds)) end
  if memo ~= op.old then
    if op.old then drop_stale(t, id, op.old, memo) end
    local size = #memos
    memos[size + 1], memos[size + 2] = id, memo
  end

  if changes then call('HSET', op.key, cmsgpack.unpack(ARGV[op.at + SETS])) end
  if kind == 'index' then
    local deadline = call('PEXPIRETIME', op.key)
    if deadline > 0 then set_deadline(t, id, deadline) else call('ZREM', t.stem .. 'deadlines', id) end
    return
  end
  if removes and op.exists then call('HDEL', op.key, unpack(removes)) end
  if lifetime > 0 and (renews or not op.exists) then set_deadline(t, id, now() + lifetime) end
end

local at, number = 2, 0
for position = 1, #KEYS do
  local layout, signature, stores, count = cmsgpack.unpack(ARGV[at])
  local ops, t, differs = {}, open(KEYS[position], layout)
  if differs then return { { number + 1, 'layout', t.layout, '' } } end
  if stores and t.fits ~= signature then
    t.found = survey(t, layout, signature, ARGV[at + 1])
    if (#t.found.new > 0 or not t.layout) and ARGV[at + 1] == '' then return { { 0, 'describe', '', '' } } end
  end
  at = at + 2
  for n = 1, count do
    local id = ARGV[at + 1]
    ops[n] = {
      number = number + n, at = at, kind = ARGV[at], id = id, key = t.stem .. 'r:' .. id, memo = ARGV[at + 2],
      old = false, exists = false,
    }
    at = at + 7
  end
  tables[position], batches[position], number = t, ops, number + count
end

for position = 1, #tables do
  local t, ops, passed, taken, rewritten = tables[position], batches[position], {}, {}, nil
  look_up(t, ops)
  if mode == 'all' then
    rewritten = {}
    for _, op in ipairs(ops) do rewritten[op.id], old_bytes = op, old_bytes + #(op.old or '') end
    if old_bytes > MOST_OLD_BYTES then note(ops[1], 'large', old_bytes .. '', MOST_OLD_BYTES .. '') end
  end
  for n = 1, #ops do
    if not refuse(t, ops[n], taken, rewritten) then passed[#passed + 1] = ops[n] end
  end
  batches[position] = passed
end

local go_ahead = mode == 'each' or (mode == 'all' and #notes == 0)
for position = 1, #tables do
  local t, ops = tables[position], batches[position]
  local writes = go_ahead and #ops > 0
  if writes then
    local memos = {}
    if t.found then register(t, t.found) end
    for n = 1, #ops do apply(t, ops[n], memos) end
    call_with('HSET', t.memos, memos)
  end
  if t.unsettled or (writes and t.ends) then settle(t) end
end
return notes
