-- Moves or removes one record's deadline.
--
-- KEYS   the shard's schema key
-- ARGV   the layout; the id; what the milliseconds mean; milliseconds; 1 if the caller allows eviction;
--        then the names of any fields to read
-- Reply  {} for a missing record, or else {the packed fields, or '' if none were named}, or a refusal as `Obstacle` reads it

-- include model/write/lib/referrers.lua

local layout, id, how, millis, allows_eviction = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5] == '1'
local fields = { unpack(ARGV, 6) }

local shard, differs = open_shard(KEYS[1], layout, NOW)
if differs then return shard.layout end

sweep(shard, 4)
local reply = {}
if shard.referrers and how ~= NEVER then
  local finder = referrer_finder(NOW)
  finder.adopt(shard)
  reply = select(2, finder.closure(shard, id, {}, true)) or reply
  finder.close()
end
if #reply == 0 and call('HEXISTS', shard.memos, id) == 1 and has_key(shard, id) and not is_expired(shard, id) then
  reply[1] = #fields > 0 and packed_record(shard, id, fields) or ''
  local deadline = how == FROM_NOW and NOW + millis or millis
  note_change(shard)
  if how == NEVER then
    call('ZREM', shard.deadlines, id)
    call('PERSIST', shard.records .. id)
    shard.changed = true
  elseif deadline <= NOW then
    remove_record(shard, id)
  else
    set_deadline(shard, id, deadline)
    if allows_eviction then allow_eviction(shard) end
  end
end
close_shard(shard)
return with_listing(shard, reply)
