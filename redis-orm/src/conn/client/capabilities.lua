-- Does what the library's scripts do and some servers refuse: it has flags, uses the libraries that
-- Redis gives to Lua, and reads a key that it has not declared.
--
-- KEYS  a key that nothing else uses

local packed = cmsgpack.pack(cjson.encode(struct.pack('B', 1)))

return redis.call('EXISTS', KEYS[1] .. ':undeclared') + #packed
