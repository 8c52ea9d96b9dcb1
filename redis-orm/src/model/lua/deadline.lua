-- Moves or removes one record's deadline.
--
-- ARGV  layout; id; `in`, `at` or `never`; milliseconds; then any fields to read
--
-- Gives {} for a missing record, or {the packed fields}.
-- luacheck: globals t
-- luacheck: read globals call now is_expired purge sweep set_deadline settle

local id, how = ARGV[2], ARGV[3]
sweep(t, 4)

local key, reply = t.stem .. 'r:' .. id, {}
if call('HEXISTS', t.memos, id) == 1 and call('EXISTS', key) == 1 and not is_expired(t, id) then
  reply[1] = ARGV[5] and cmsgpack.pack(call('HMGET', key, unpack(ARGV, 5))) or ''
  local deadline = tonumber(ARGV[4]) + (how == 'in' and now() or 0)
  if how == 'never' then
    call('PERSIST', key)
    call('ZREM', t.stem .. 'deadlines', id)
    t.unsettled = true
  elseif deadline <= now() then
    purge(t, id)
  else
    set_deadline(t, id, deadline)
  end
end
if t.unsettled then settle(t) end
return reply
