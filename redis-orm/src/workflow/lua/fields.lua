-- Reads fields of one run.
-- ARGV: layout, id, the fields. Gives the time, the header and the values, or nil if the run is absent.
-- luacheck: read globals call now HEADER_SIZE run_prefix decode

local key = run_prefix .. ARGV[2]
local header = call('HGET', key, 'h')
-- A header of the wrong size is given all the same, for the caller to report.
if not header or not decode(ARGV[2], key, header) and #header == HEADER_SIZE then
  return false
end
return { now, header, #ARGV > 2 and call('HMGET', key, unpack(ARGV, 3)) or {} }
