-- Whether a write may go ahead. Nothing here changes a living record.
-- luacheck: read globals call find sub LABEL DRIFT id_of is_expired purge sweep endangered

-- An op has few fields, since tables are most of a write's cost. Its other arguments are at these offsets from `op.at`.
local CLAIMS, SETS, TERMS, MEMBERS, notes = 3, 4, 5, 6, {}

local function note(op, code, first, second)
  notes[#notes + 1] = { op.number, code, first or '', second or '' }
  return true
end

-- What the op expects, its lifetime, whether a record that exists gets that too, the fields to remove, the labels
-- whose entries it leaves as they are, and the defaults to store, each {field, text, label}.
-- It expects a version, or a list of fields' names and texts.
local function terms(op)
  if ARGV[op.at + TERMS] ~= '' then return cmsgpack.unpack(ARGV[op.at + TERMS]) end
  return false, 0, false, false
end

-- Finds out which records exist, and their memos. What is left of dead ones is purged.
local function look_up(t, ops)
  sweep(t, #ops + 4)
  local ids, keys = {}, {}
  for at = 1, #ops do ids[at], keys[at] = ops[at].id, ops[at].key end
  local memos, found = call('HMGET', t.memos, unpack(ids)), call('EXISTS', unpack(keys))
  for at = 1, #ops do
    local op = ops[at]
    op.old, op.exists = memos[at], found == #ops or (found > 0 and call('EXISTS', op.key) == 1)
    local dead = op.old and (not op.exists or is_expired(t, op.id))
    if op.exists and not op.old then
      -- A hash whose deadline has drifted may outlast the table's own keys.
      local left = call('PTTL', op.key)
      dead = left >= 0 and left <= DRIFT
    end
    if dead then
      purge(t, op.id)
      op.old, op.exists = false, false
    end
  end
end

-- The living record that has the index entry `claim`.
local function holder_of(t, claim)
  local low, high = '[' .. claim, '(' .. claim .. '>'
  while call('ZLEXCOUNT', t.index, low, high) > 0 do
    local member = call('ZRANGE', t.index, low, high, 'BYLEX', 'LIMIT', '0', '1')[1]
    local id = id_of(member)
    if call('EXISTS', t.stem .. 'r:' .. id) == 1 and not is_expired(t, id) then return id end
    purge(t, id)
    call('ZREM', t.index, member)
  end
end

-- `taken` has this call's ops by claim, and those that passed by id; `rewritten`, in a transaction, every op by id.
local function refuse_claim(t, op, claim, taken, rewritten)
  if op.old and find(op.old, '\1' .. claim .. '\1', 1, true) then return false end
  if t.found and not op.exists and t.found.states[sub(claim, 1, LABEL)] ~= 'ready' then
    return note(op, 'unready', sub(claim, 1, LABEL))
  end
  local rival = taken[claim]
  local holder = rival and taken[rival.id] == rival and rival.id or holder_of(t, claim)
  if holder and holder ~= op.id then
    local other = rewritten and rewritten[holder]
    if op.kind == 'replace' then
      op.evicts = op.evicts or {}
      op.evicts[holder] = true
    elseif not other or find(other.memo, '\1' .. claim .. '\1', 1, true) then
      return note(op, 'unique', sub(claim, 1, LABEL), holder)
    end
  end
  taken[claim] = op
end

-- Notes why `op` cannot be applied, if it cannot.
local function refuse(t, op, taken, rewritten)
  local kind = op.kind
  if kind == 'create' then
    if op.exists or taken[op.id] then return note(op, 'exists') end
  elseif kind ~= 'upsert' and kind ~= 'replace' then
    if not op.exists then return note(op, 'missing') end
    local expected = terms(op)
    if type(expected) == 'table' then
      for at = 1, #expected, 2 do
        if call('HGET', op.key, expected[at]) ~= expected[at + 1] then return note(op, 'conflict') end
      end
    elseif expected and expected ~= (call('HGET', op.key, '@v') or '') then
      return note(op, 'conflict')
    end
  elseif op.exists then
    -- Fails before anything is written if the key is not a hash.
    call('HLEN', op.key)
  end
  local constraint = t.found and endangered(t.found, op, ARGV[op.at + SETS], select(4, terms(op)))
  if constraint then return note(op, 'lacks', constraint) end
  local claims, start = ARGV[op.at + CLAIMS], 1
  while start < #claims do
    local stop = find(claims, '\1', start, true) or #claims + 1
    if refuse_claim(t, op, sub(claims, start, stop - 1), taken, rewritten) then return true end
    start = stop + 1
  end
  taken[op.id] = op
  return false
end
