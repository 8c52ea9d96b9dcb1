-- Keeps the directory of outboxes. KEYS[1] has each by when it is next looked into, and KEYS[2] by the last
-- time at which a letter may arrive in it. ARGV is one of
--   OUTBOX_ANNOUNCE, an outbox, for how long letters may arrive
--   OUTBOX_TAKE, how many, how long until they are looked into again
--   OUTBOX_RETIRE, an outbox that was found empty, the time that OUTBOX_TAKE gave with it
-- OUTBOX_TAKE gives the outboxes that are due, each with its last time if that has passed, and otherwise ''.

local call, due, ends, action = redis.call, KEYS[1], KEYS[2], ARGV[1]

local taken = {}
if action == OUTBOX_ANNOUNCE then
  call('ZADD', ends, 'GT', NOW + ARGV[3], ARGV[2])
  call('ZADD', due, 'NX', NOW, ARGV[2])
elseif action == OUTBOX_TAKE then
  for i, outbox in ipairs(call('ZRANGEBYSCORE', due, '-inf', NOW, 'LIMIT', '0', ARGV[2])) do
    local last = call('ZSCORE', ends, outbox) or '0'
    taken[i] = { outbox, tonumber(last) < NOW and last or '' }
    call('ZADD', due, NOW + ARGV[3], outbox)
  end
elseif (call('ZSCORE', ends, ARGV[2]) or '0') == ARGV[3] then
  call('ZREM', ends, ARGV[2])
  call('ZREM', due, ARGV[2])
end
return taken
