-- Reads fields of one run.
-- ARGV: layout, id, the fields. Gives the time, the header and the values, or nil if the run is absent.

-- include workflow/store/lib/run.lua

return snapshot(unpack(ARGV, 2))
