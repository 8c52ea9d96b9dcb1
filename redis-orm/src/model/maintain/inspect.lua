-- Reads some records, each together with all that the table holds about it.
--
-- KEYS   the shard's schema key
-- ARGV   the layout; the packed list of the fields' names; ids
-- Reply  for the first ids, as many as one script's work allows:
--        {the packed fields or '', the memo or '', 1 if the index and the deadlines agree with those two}

-- include model/store/lib/expiry.lua

-- Gives the record's item of the reply, and the work that it took.
local function inspect(shard, id, fields)
  local key, memo = shard.records .. id, call('HGET', shard.memos, id) or ''
  local deadline = call('PEXPIRETIME', key)
  local listed = tonumber(call('ZSCORE', shard.deadlines, id) or -1)
  local agrees = math.abs(deadline - listed) <= DRIFT
  local outlasts_shard = memo == '' and deadline > 0 and call('PTTL', key) <= DRIFT
  if deadline == -2 or (agrees and is_expired(shard, id)) or outlasts_shard then return { '', '', 1 }, 1 end

  local record, members = packed_record(shard, id, fields), memo ~= '' and members_of(memo, id) or { '' }
  for _, score in ipairs(call('ZMSCORE', shard.index, unpack(members))) do agrees = agrees and score end
  return { record, memo, agrees and 1 or 0 }, #members + (#record + #memo) / BYTES_PER_WORK
end

local layout, fields, first_id = ARGV[1], cmsgpack.unpack(ARGV[2]), 3

local shard, differs = open_shard(KEYS[1], layout)
if differs then return shard.layout end

local reply, total = {}, 0
for at = first_id, #ARGV do
  local item, work = inspect(shard, ARGV[at], fields)
  reply[#reply + 1], total = item, total + work
  if total > SCRIPT_WORK then break end
end
return reply
