-- Gives {the fields and values of the hash at KEYS[1], its PTTL}.

return { redis.call('HGETALL', KEYS[1]), redis.call('PTTL', KEYS[1]) }
