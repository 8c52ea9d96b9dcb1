-- Starts a script on one shard. KEYS[1] is its schema key, and ARGV[1] the caller's layout.
-- If the stored layout differs, the script gives that and does nothing.
-- luacheck: read globals open

local t, differs = open(KEYS[1], ARGV[1])
if differs then return t.layout end
