-- Looks through a page of one of the table's own keys for items that belong to no record.
--
-- KEYS[1]  the schema key
-- ARGV     layout; `memos`, `deadlines` or `index`; where to go on from, or nothing; 1 to remove what is found
--
-- Gives the stored layout if it differs; else {where to go on from or nothing, the ids of what was found}.
-- luacheck: read globals call find sub LABEL PRIMARY open is_expired purge settle

local t, source, from, mends = open(KEYS[1]), ARGV[2], ARGV[3], ARGV[4] == '1'
if t.layout and t.layout ~= ARGV[1] then return t.layout end
local strays = {}
local onward

local function is_in_memo(member, id)
  local memo = call('HGET', t.memos, id)
  if not memo then return false end
  local tail = sub(memo, LABEL + 2, find(memo, '\1', 2, true)) .. id
  local entry = sub(member, 1, -#tail - 1)
  return entry .. tail == member and (entry == PRIMARY or find(memo, '\1' .. entry .. '\1', 2, true) ~= nil)
end

if source == 'index' then
  local members = call('ZRANGE', t.index, from == '' and '-' or '(' .. from, '+', 'BYLEX', 'LIMIT', 0, 200)
  onward = members[200] or ''
  for _, member in ipairs(members) do
    local id = sub(member, (find(member, '\1', 1, true) or 0) + 1)
    if not is_in_memo(member, id) then
      table.insert(strays, id)
      if mends then call('ZREM', t.index, member) end
    end
  end
else
  local page = call(source == 'memos' and 'HSCAN' or 'ZSCAN', t.stem .. source, from == '' and 0 or from, 'COUNT', 50)
  onward = page[1] == '0' and '' or page[1]
  for at = 1, #page[2], 2 do
    local id = page[2][at]
    local awaits_sweep = is_expired(t, id) and call('HEXISTS', t.memos, id) == 1
    if call('EXISTS', t.stem .. 'r:' .. id) == 0 and not awaits_sweep then
      table.insert(strays, id)
      if mends then purge(t, id) end
    end
  end
end
if t.unsettled then settle(t) end
return { onward, strays }
