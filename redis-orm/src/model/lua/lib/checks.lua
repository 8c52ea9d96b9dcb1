-- Whether a write may go ahead. Nothing here changes a living record.
-- luacheck: read globals call find sub LABEL id_of is_expired purge sweep endangered

local notes = {}

local function note(op, code, first, second)
  notes[#notes + 1] = { op.at, code, first or '', second or '' }
  return true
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
    if op.old and (not op.exists or is_expired(t, op.id)) then
      purge(t, op.id)
      op.old, op.exists = false, false
    end
  end
end

-- The living record that has the index entry `claim`.
local function holder_of(t, claim)
  while true do
    local member = call('ZRANGE', t.index, '[' .. claim, '(' .. claim .. '>', 'BYLEX', 'LIMIT', '0', '1')[1]
    if not member then return nil end
    local id = id_of(member)
    if call('EXISTS', t.stem .. 'r:' .. id) == 1 and not is_expired(t, id) then return id end
    purge(t, id)
    call('ZREM', t.index, member)
  end
end

-- `taken` has the ids and claims of this call's earlier writes; `rewritten`, in a transaction, every op by id.
local function refuse_claim(t, op, claim, taken, rewritten)
  if op.old and find(op.old, '\1' .. claim .. '\1', 1, true) then return false end
  if t.found and not op.exists and t.found.states[sub(claim, 1, LABEL)] ~= 'ready' then
    return note(op, 'unready', sub(claim, 1, LABEL))
  end
  local rival = taken[claim]
  local holder = rival and not rival.refused and rival.id or holder_of(t, claim)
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
    if op.version and op.version ~= (call('HGET', op.key, '@v') or '') then return note(op, 'conflict') end
  elseif op.exists then
    -- Fails before anything is written if the key is not a hash.
    call('HLEN', op.key)
  end
  local constraint = t.found and op.sets ~= '' and endangered(t.found, op)
  if constraint then return note(op, 'lacks', constraint) end
  local claims, start = op.claims, 1
  while start < #claims do
    local stop = find(claims, '\1', start, true)
    if refuse_claim(t, op, sub(claims, start, stop - 1), taken, rewritten) then return true end
    start = stop + 1
  end
  taken[op.id] = op
  return false
end
