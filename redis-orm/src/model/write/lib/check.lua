-- Whether an op may be applied. Nothing here changes a living record.
-- A function whose name starts with `why_` gives the code and the details of a refusal, or nothing.

-- include model/store/lib/registry.lua

-- Sets each op's `exists` and `old_memo`, and removes what is left of records that have expired or are gone.
local function look_up(shard, ops)
  sweep(shard, #ops + 4)
  local ids, keys = {}, {}
  for at = 1, #ops do ids[at], keys[at] = ops[at].id, ops[at].key end
  local memos, found = call('HMGET', shard.memos, unpack(ids)), call('EXISTS', unpack(keys))
  for at = 1, #ops do
    local op, memo = ops[at], memos[at]
    local exists = found == #ops or (found > 0 and has_key(shard, op.id))
    local is_dead = memo and (not exists or is_expired(shard, op.id))
    if exists and not memo then
      -- A hash whose deadline has drifted may outlast the shard's own keys.
      local left = call('PTTL', op.key)
      is_dead = left >= 0 and left <= DRIFT
    end
    if is_dead then remove_record(shard, op.id) else op.old_memo, op.exists = memo, exists end
  end
end

-- The id of the living record that has this index entry.
local function holder_of(shard, entry)
  local low, high = '[' .. entry, '(' .. entry .. PAST_VALUES
  while call('ZLEXCOUNT', shard.index, low, high) > 0 do
    local member = call('ZRANGE', shard.index, low, high, 'BYLEX', 'LIMIT', '0', '1')[1]
    local id = id_of(member)
    if has_key(shard, id) and not is_expired(shard, id) then return id end
    remove_record(shard, id)
    call('ZREM', shard.index, member)
  end
end

-- The texts that an op sets, by their fields' names.
local function fields_set_by(op)
  local texts, sets = {}, { cmsgpack.unpack(op.sets) }
  for at = 1, #sets, 2 do texts[sets[at]] = sets[at + 1] end
  return texts
end

-- Checks that the record is there, or not, and is as the op expects.
local function why_not_as_expected(op)
  local kind, expected = op.kind, op.expected
  if not op.exists then return kind ~= CREATE and kind ~= UPSERT and kind ~= REPLACE and MISSING end
  if kind == CREATE then return EXISTS end
  if kind == DELETE and not expected then return nil end
  if type(expected) ~= 'table' then
    local version = read_hash('HGET', op.key, VERSION)
    return version == nil and WRONG_TYPE or expected and expected ~= (version or '') and CONFLICT
  end

  -- Whether the decoded JSON `old` has a member or an element where `new` has none.
  local function has_more(old, new)
    for key, value in pairs(type(old) == 'table' and old or {}) do
      if type(new) ~= 'table' or new[key] == nil or has_more(value, new[key]) then return true end
    end
    return false
  end
  -- An upsert lists its JSON fields. It overwrites one unseen, unless that could lose a member.
  local function may_overwrite(field, text)
    local decoded, loses = pcall(function()
      return text and has_more(cjson.decode(text), cjson.decode(fields_set_by(op)[field]))
    end)
    return decoded and not loses
  end
  for at = 1, #expected, 2 do
    local text = read_hash('HGET', op.key, expected[at])
    if text == nil then return WRONG_TYPE end
    if text ~= expected[at + 1] and not (kind == UPSERT and may_overwrite(expected[at], text)) then return CONFLICT end
  end
end

-- Checks the op against the constraints that its writer does not declare.
local function why_unsafe(registry, op)
  if #registry.constraints == 0 or op.sets == '' then return nil end
  local touched = fields_set_by(op)
  for _, name in ipairs(op.exists and op.removes or {}) do touched[name] = true end
  local name = constraint_on(registry, touched, not op.exists or op.kind == REPLACE)
  return name and LACKS_CONSTRAINT, name
end

-- Checks one unique entry. A replace notes the records that it `displaces`.
local function why_not_unique(shard, op, entry, others)
  if op.old_memo and has_entry(op.old_memo, entry) then return nil end
  if shard.registry and not op.exists and shard.registry.states[sub(entry, 1, LABEL_SIZE)] ~= READY then
    return NOT_READY, sub(entry, 1, LABEL_SIZE)
  end
  local holder = others.holders[entry] or holder_of(shard, entry)
  if not holder or holder == op.id then return nil end
  local holders_op = others.together[holder]
  if op.kind == REPLACE then
    op.displaces = op.displaces or {}
    op.displaces[holder] = true
  elseif not holders_op or has_entry(holders_op.memo, entry) then
    return TAKEN, sub(entry, 1, LABEL_SIZE), holder
  end
end

local function why_refused(shard, op, others, keeper)
  if op.kind == CREATE and others.passed[op.id] then return EXISTS end
  local code, detail, holder = why_not_as_expected(op), nil, nil
  if not code and shard.registry then code, detail = why_unsafe(shard.registry, op) end
  if not code and keeper then code, detail, holder = keeper.why_refused(shard, op) end
  for at = 1, #op.unique_entries do
    if not code then code, detail, holder = why_not_unique(shard, op, op.unique_entries[at], others) end
  end
  return code, detail, holder
end

-- Gives the ops that may be applied, and adds a note for each of the others.
-- Nothing is applied yet, so an op is also checked against the `others` of its section:
--   passed    the set of the ids of the earlier ops that have passed
--   holders   the id of such an op, by each of its unique entries
--   together  in a transaction, every op by its id, since one may give up a value that another takes
local function check_section(shard, ops, is_transaction, notes, keeper)
  look_up(shard, ops)
  local passed, others = {}, { passed = {}, holders = {}, together = {} }
  for at = 1, is_transaction and #ops or 0 do others.together[ops[at].id] = ops[at] end
  for at = 1, #ops do
    local op = ops[at]
    local code, detail, holder = why_refused(shard, op, others, keeper)
    if code then
      notes[#notes + 1] = { op.position, code, detail or '', holder or '' }
    else
      passed[#passed + 1], others.passed[op.id] = op, true
      for n = 1, #op.unique_entries do others.holders[op.unique_entries[n]] = op.id end
      if keeper then keeper.plan(op) end
    end
  end
  return passed
end

-- Bounds the index entries that a transaction has to remove, which its client cannot know.
local function check_transaction_size(sections, notes)
  local bytes, entries = 0, 0
  for _, section in ipairs(sections) do
    for _, op in ipairs(section.ops) do bytes = bytes + #(op.old_memo or '') end
  end
  if bytes > MOST_OLD_BYTES then return table.insert(notes, { 0, MANY_BYTES, digits(bytes), '' }) end
  -- An entry is longer than its label, so most transactions need no count.
  for _, section in ipairs(bytes > MOST_OLD_ENTRIES * LABEL_SIZE and sections or {}) do
    for _, op in ipairs(section.ops) do entries = entries + #entries_of(op.old_memo or '', '') end
  end
  if entries > MOST_OLD_ENTRIES then table.insert(notes, { 0, MANY_ENTRIES, digits(entries), '' }) end
end
