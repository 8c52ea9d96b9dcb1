-- Reads some records together with all that the table holds about them.
--
-- KEYS[1]  the schema key
-- ARGV     layout; the packed names of the fields; ids
--
-- Gives the stored layout if it differs; else, for as many of the ids as its budget allows,
--   {packed fields or nothing, memo or nothing, 1 if the index and the deadlines agree with the memo and the hash}
-- luacheck: read globals call open members is_expired

local t, found, work = open(KEYS[1]), {}, 0
if t.layout and t.layout ~= ARGV[1] then return t.layout end

for at = 3, #ARGV do
  local id = ARGV[at]
  local key, memo = t.stem .. 'r:' .. id, call('HGET', t.memos, id) or ''
  local deadline = call('PEXPIRETIME', key)
  local listed = tonumber(call('ZSCORE', t.stem .. 'deadlines', id) or -1)
  local agrees, fields = deadline == listed, ''
  if deadline ~= -2 and not (agrees and is_expired(t, id)) then
    fields = cmsgpack.pack(call('HMGET', key, cmsgpack.unpack(ARGV[2])))
    local list = memo ~= '' and members({}, memo, id) or { '' }
    for _, score in ipairs(call('ZMSCORE', t.index, unpack(list))) do agrees = agrees and score end
    work = work + #list + #fields / 500
  end
  table.insert(found, { fields, memo, agrees and 1 or 0 })
  if work > 1500 then break end
end
return found
