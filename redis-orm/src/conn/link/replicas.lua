-- Gives replicas something to acknowledge, and leaves nothing behind.
--
-- KEYS  a key that nothing else uses

redis.call('SET', KEYS[1], '')
return redis.call('DEL', KEYS[1])
