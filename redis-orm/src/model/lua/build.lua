-- Takes one step in building or dropping indexes. Each step is decided by what is stored, and is stored
-- with its work, so a server that loses its latest writes only has some steps to take again.
--
-- ARGV  layout; the step; labels
--   `mark`    marks the next records for indexing, or with none left, makes the index `closing`
--   `ready`   ends the build of a `closing` index, unless a mark is left
--   `reopen`  makes it `building` again
--   `drop`    removes some of its entries, and the index with the last
--
-- Gives {the number of records that it went through}.
-- luacheck: read globals t call sub LABEL PRIMARY UNBUILT id_of tail_of is_marked with_mark call_with

local share = 1 / (#ARGV - 2)
local PAGE, BYTES = math.ceil(256 * share), 500000 * share
local steps = {}

local function set_state(label, state)
  call('HSET', t.schema, 'state:' .. label, state)
end

function steps.mark(label, state)
  if state ~= 'building' then return end
  local from = '(' .. (call('HGET', t.schema, 'cursor:' .. label) or PRIMARY)
  local page = call('ZRANGE', t.index, from, '(' .. PRIMARY .. '>', 'BYLEX', 'LIMIT', 0, PAGE)
  local marks, memos, count, bytes = {}, {}, 0, 0
  while count < #page and bytes < BYTES do
    count = count + 1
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
  if count > 0 then call('HSET', t.schema, 'cursor:' .. label, page[count]) end
  -- A page that is not full ends the walk, so that it does not chase new records.
  if count == #page and count < PAGE then set_state(label, 'closing') end
  return count
end

function steps.ready(label, state)
  if state == 'closing' and not is_marked(t, label, UNBUILT) then
    set_state(label, 'ready')
    call('HDEL', t.schema, 'cursor:' .. label)
  end
end

function steps.reopen(label, state)
  if state == 'closing' then set_state(label, 'building') end
end

function steps.drop(label)
  set_state(label, 'building')
  call('HDEL', t.schema, 'fits', 'cursor:' .. label)
  local page, work = call('ZRANGE', t.index, '[' .. label, '(' .. label .. '@', 'BYLEX', 'LIMIT', 0, PAGE), 0
  for count, member in ipairs(page) do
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
    if work > 1500 * share then return count end
  end
  if #page == PAGE then return PAGE end
  call('HDEL', t.schema, 'state:' .. label, 'index:' .. label)
end

local most = 0
for at = 3, #ARGV do
  local state = call('HGET', t.schema, 'state:' .. ARGV[at])
  most = math.max(most, state and steps[ARGV[2]](ARGV[at], state) or 0)
end
return { most }
