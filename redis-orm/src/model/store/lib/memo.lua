-- Memos and index members. A memo lists one record's index entries, with a separator on either side of each.
-- A member is an entry followed by the record's suffix: the bytes by which its id sorts, a separator and the id.

-- include model/store/lib/shard.lua

local function id_of(member)
  return sub(member, find(member, SEPARATOR, LABEL_SIZE, true) + 1)
end

-- The memo's first entry is the primary one, whose value is the bytes by which the id sorts.
local function suffix_of(memo, id)
  return sub(memo, LABEL_SIZE + 2, (find(memo, SEPARATOR, 2, true))) .. id
end

local function has_entry(memo, entry)
  return find(memo, SEPARATOR .. entry .. SEPARATOR, 1, true) ~= nil
end

-- Every entry of a memo but the primary one, each followed by `suffix`.
local function entries_of(memo, suffix)
  local entries, count, size = {}, 0, #memo
  local before = find(memo, SEPARATOR, 2, true) or size
  while before < size do
    local after = find(memo, SEPARATOR, before + 1, true) or size + 1
    count = count + 1
    entries[count], before = sub(memo, before + 1, after - 1) .. suffix, after
  end
  return entries
end

-- Every index member that a memo stands for.
local function members_of(memo, id)
  local suffix = suffix_of(memo, id)
  local members = entries_of(memo, suffix)
  members[#members + 1] = PRIMARY .. suffix
  return members
end

-- The memo with this entry, which it gets only once.
local function with_entry(memo, entry)
  return has_entry(memo, entry) and memo or memo .. entry .. SEPARATOR
end

-- Whether any record has a mark under `label` that starts with `mark`. A mark asks for the record to be indexed.
local function is_marked(shard, label, mark)
  return call('ZLEXCOUNT', shard.index, '[' .. label .. mark, '(' .. label .. PAST_MARKS) > 0
end
