-- Reads some records together with all that the table holds about them.
--
-- ARGV  layout; the packed names of the fields; ids
--
-- Gives, for as many of the ids as its budget allows,
--   {packed fields or nothing, memo or nothing, 1 if the index and the deadlines agree with the memo and the hash}
-- luacheck: read globals t call DRIFT members is_expired

local found, work = {}, 0

for at = 3, #ARGV do
  local id = ARGV[at]
  local key, memo = t.stem .. 'r:' .. id, call('HGET', t.memos, id) or ''
  local deadline = call('PEXPIRETIME', key)
  local listed = tonumber(call('ZSCORE', t.stem .. 'deadlines', id) or -1)
  local agrees, fields = math.abs(deadline - listed) <= DRIFT, ''
  local outlasts_table = memo == '' and deadline > 0 and call('PTTL', key) <= DRIFT
  if deadline ~= -2 and not (agrees and is_expired(t, id)) and not outlasts_table then
    fields = cmsgpack.pack(call('HMGET', key, cmsgpack.unpack(ARGV[2])))
    local list = memo ~= '' and members(memo, id) or { '' }
    for _, score in ipairs(call('ZMSCORE', t.index, unpack(list))) do agrees = agrees and score end
    work = work + #list + #fields / 500
  end
  table.insert(found, { fields, memo, agrees and 1 or 0 })
  if work > 1500 then break end
end
return found
