-- Takes one step in building or dropping indexes. Each step is decided by what is stored, and is stored
-- with its work, so a server that loses its latest writes only has some steps to take again.
--
-- KEYS   the shard's schema key
-- ARGV   the layout; the step, as `Step` in build.rs describes it; labels
-- Reply  the primary members of the records that it marked, or a member of each index whose drop is unfinished

-- include model/store/lib/memo.lua

-- The records that one script takes, and the bytes of their memos. Several indexes each get a `share`.
local PAGE, MOST_BYTES = 256, 500000

local function set_state(shard, label, state)
  call('HSET', shard.schema, 'state:' .. label, state)
end

-- Marks the next page of records, and adds their members to `reply`.
-- New ids mostly sort last, so the build goes backwards. It ends at the record that was first when it began.
local function mark_page(shard, label, share, reply)
  local cursor, first = unpack(call('HMGET', shard.schema, 'cursor:' .. label, 'first:' .. label))
  if not first then
    cursor = PRIMARY .. PAST_VALUES
    first = call('ZRANGE', shard.index, '[' .. PRIMARY, '(' .. cursor, 'BYLEX', 'LIMIT', 0, 1)[1] or cursor
  end
  local size, mark = math.ceil(PAGE * share), label .. UNBUILT_MARK
  local page = call('ZRANGE', shard.index, '(' .. cursor, '[' .. first, 'BYLEX', 'REV', 'LIMIT', 0, size)
  local marks, memos, count, bytes = {}, {}, 0, 0
  while count < #page and bytes < MOST_BYTES * share do
    count = count + 1
    table.insert(reply, page[count])
    local id = id_of(page[count])
    local memo = call('HGET', shard.memos, id)
    if memo then
      local at = #marks
      marks[at + 1], marks[at + 2] = '0', mark .. suffix_of(memo, id)
      memos[at + 1], memos[at + 2] = id, with_entry(memo, mark)
      bytes = bytes + #memo
    end
  end
  call_in_pieces('ZADD', shard.index, marks)
  call_in_pieces('HSET', shard.memos, memos)
  call('HSET', shard.schema, 'cursor:' .. label, page[count] or cursor, 'first:' .. label, first)
  if count == #page and count < size then set_state(shard, label, CLOSING) end
end

-- Removes all that one record has under `label`, given one of those members. It gives the work that this took.
local function drop_entries(shard, label, member)
  local id, members = id_of(member), { member }
  local memo, work = call('HGET', shard.memos, id), 1
  if memo then
    local suffix, kept = suffix_of(memo, id), { sub(memo, 1, (find(memo, SEPARATOR, 2, true))) }
    for _, entry in ipairs(entries_of(memo, '')) do
      if sub(entry, 1, LABEL_SIZE) == label then
        table.insert(members, entry .. suffix)
      else
        table.insert(kept, entry .. SEPARATOR)
      end
    end
    call('HSET', shard.memos, id, table.concat(kept))
    work = #members + #kept + #memo / BYTES_PER_WORK
  end
  call_in_pieces('ZREM', shard.index, members)
  return work
end

-- Drops the next page of an index, and adds a member to `reply` if more may be left.
local function drop_page(shard, label, share, reply)
  set_state(shard, label, DROPPING)
  call('HDEL', shard.schema, 'fits', 'cursor:' .. label, 'first:' .. label)
  local size, work = math.ceil(PAGE * share), 0
  local page = call('ZRANGE', shard.index, '[' .. label, '(' .. label .. PAST_MARKS, 'BYLEX', 'LIMIT', 0, size)
  for count, member in ipairs(page) do
    work = work + drop_entries(shard, label, member)
    if count == size or work > SCRIPT_WORK * share then return table.insert(reply, member) end
  end
  call('HDEL', shard.schema, 'state:' .. label, 'index:' .. label)
end

local layout, step, labels = ARGV[1], ARGV[2], { unpack(ARGV, 3) }

local shard, differs = open_shard(KEYS[1], layout, NOW)
if differs then return shard.layout end

local reply = {}
for _, label in ipairs(labels) do
  local state = call('HGET', shard.schema, 'state:' .. label)
  if step == MARK and state == BUILDING then
    mark_page(shard, label, 1 / #labels, reply)
  elseif step == FINISH and state == CLOSING and not is_marked(shard, label, UNBUILT_MARK) then
    set_state(shard, label, READY)
    call('HDEL', shard.schema, 'cursor:' .. label, 'first:' .. label)
  elseif step == REOPEN and state == CLOSING then
    set_state(shard, label, BUILDING)
  elseif state and (step == DROP or (step == KEEP_DROPPING and state ~= BUILDING)) then
    drop_page(shard, label, 1 / #labels, reply)
  end
end
return reply
