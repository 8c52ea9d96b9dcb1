-- Reads a record whose fields the caller does not know.
--
-- KEYS   the record's key
-- Reply  {its fields and values, or none if it is not a hash; its PTTL; its PEXPIRETIME}

-- include model/store/lib/shard.lua

return { read_hash('HGETALL', KEYS[1]) or {}, call('PTTL', KEYS[1]), call('PEXPIRETIME', KEYS[1]) }
