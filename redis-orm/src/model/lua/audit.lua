-- Tests whether items of the table's own keys belong to a record.
--
-- ARGV  layout; `ids` or `members`; 1 to remove those that do not; the items
--
-- Gives the ids of those that do not.
-- luacheck: read globals t call find sub PRIMARY DRIFT now tail_of purge settle

local mends, strays = ARGV[3] == '1', {}

local function is_in_memo(member, id)
  local memo = call('HGET', t.memos, id)
  if not memo then return false end
  local tail = tail_of(memo, id)
  local entry = sub(member, 1, -#tail - 1)
  return entry .. tail == member and (entry == PRIMARY or find(memo, '\1' .. entry .. '\1', 2, true) ~= nil)
end

local function is_left_over(id)
  if call('EXISTS', t.stem .. 'r:' .. id) == 1 then return false end
  local deadline = call('ZSCORE', t.stem .. 'deadlines', id)
  if call('HEXISTS', t.memos, id) == 0 then return deadline end
  return not (t.ends and deadline and tonumber(deadline) < now() + DRIFT)
end

for at = 4, #ARGV do
  local item = ARGV[at]
  if ARGV[2] == 'members' then
    local id = sub(item, (find(item, '\1', 1, true) or 0) + 1)
    if not is_in_memo(item, id) and call('ZSCORE', t.index, item) then
      table.insert(strays, id)
      if mends then call('ZREM', t.index, item) end
    end
  elseif is_left_over(item) then
    table.insert(strays, item)
    if mends then purge(t, item) end
  end
end
if t.unsettled then settle(t) end
return strays
