-- Reads fields of one run.
-- ARGV: layout, id, the fields. Gives the time, the header and the values, or nil if the run is absent.
-- luacheck: read globals snapshot

return snapshot(unpack(ARGV, 2))
