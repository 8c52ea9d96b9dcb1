-- Takes one step in building or dropping indexes. Each step is decided by what is stored, and is stored
-- with its work, so a server that loses its latest writes only has some steps to take again.
--
-- ARGV  layout; the step; labels
--   `mark`    marks the next records for indexing, or with none left, makes the index `closing`
--   `ready`   ends the build of a `closing` index, unless a mark is left
--   `reopen`  makes it `building` again
--   `drop`    makes it `dropping`, and removes some of its entries, and the index with the last
--   `drain`   goes on with that, unless a writer that has the index has made it `building` again
--
-- Gives the primary members of the records that it marked, or for each drop that is not over, a member that it removed.
-- luacheck: read globals t call sub LABEL PRIMARY UNBUILT id_of tail_of is_marked with_mark call_with

local share = 1 / (#ARGV - 2)
local PAGE, BYTES = math.ceil(256 * share), 500000 * share
local steps, passed = {}, {}

local function set_state(label, state)
  call('HSET', t.schema, 'state:' .. label, state)
end

-- New ids mostly sort last, so the walk goes backwards. It ends at the record that was first when it began.
function steps.mark(label, state)
  if state ~= 'building' then return end
  local cursor, first = unpack(call('HMGET', t.schema, 'cursor:' .. label, 'first:' .. label))
  if not first then
    cursor = PRIMARY .. '>'
    first = call('ZRANGE', t.index, '[' .. PRIMARY, '(' .. cursor, 'BYLEX', 'LIMIT', 0, 1)[1] or cursor
  end
  local page = call('ZRANGE', t.index, '(' .. cursor, '[' .. first, 'BYLEX', 'REV', 'LIMIT', 0, PAGE)
  local marks, memos, count, bytes = {}, {}, 0, 0
  while count < #page and bytes < BYTES do
    count = count + 1
    table.insert(passed, page[count])
    local id = id_of(page[count])
    local memo = call('HGET', t.memos, id)
    if memo then
      local size = #marks
      marks[size + 1], marks[size + 2] = '0', label .. UNBUILT .. tail_of(memo, id)
      memos[size + 1], memos[size + 2] = id, with_mark(memo, label .. UNBUILT)
      bytes = bytes + #memo
    end
  end
  call_with('ZADD', t.index, marks)
  call_with('HSET', t.memos, memos)
  call('HSET', t.schema, 'cursor:' .. label, page[count] or cursor, 'first:' .. label, first)
  if count == #page and count < PAGE then set_state(label, 'closing') end
end

function steps.ready(label, state)
  if state == 'closing' and not is_marked(t, label, UNBUILT) then
    set_state(label, 'ready')
    call('HDEL', t.schema, 'cursor:' .. label, 'first:' .. label)
  end
end

function steps.reopen(label, state)
  if state == 'closing' then set_state(label, 'building') end
end

function steps.drop(label)
  set_state(label, 'dropping')
  call('HDEL', t.schema, 'fits', 'cursor:' .. label, 'first:' .. label)
  local page, work = call('ZRANGE', t.index, '[' .. label, '(' .. label .. '@', 'BYLEX', 'LIMIT', 0, PAGE), 0
  for _, member in ipairs(page) do
    local id, drops = id_of(member), { member }
    local memo = call('HGET', t.memos, id)
    if memo then
      local tail = tail_of(memo, id)
      local rest = string.gsub(memo, '[^\1]+\1', function(entry)
        work = work + 1
        if sub(entry, 1, LABEL) ~= label then return entry end
        table.insert(drops, sub(entry, 1, -2) .. tail)
        return ''
      end)
      call('HSET', t.memos, id, rest)
    end
    call_with('ZREM', t.index, drops)
    if work > 1500 * share then return table.insert(passed, member) end
  end
  if #page == PAGE then return table.insert(passed, page[PAGE]) end
  call('HDEL', t.schema, 'state:' .. label, 'index:' .. label)
end

function steps.drain(label, state)
  if state ~= 'building' then steps.drop(label) end
end

for at = 3, #ARGV do
  local state = call('HGET', t.schema, 'state:' .. ARGV[at])
  if state then steps[ARGV[2]](ARGV[at], state) end
end
return passed
