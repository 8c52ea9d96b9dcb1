-- Reading fields of a run for its monitor.
-- luacheck: read globals call now HEADER_SIZE run_prefix decode

-- The time, a run's header and some of its fields, unless it is absent.
local function snapshot(id, ...)
  local values = call('HMGET', run_prefix .. id, 'h', ...)
  local stored = table.remove(values, 1)
  -- A header of the wrong size is given all the same, for the caller to report.
  return stored and (decode(stored) or #stored ~= HEADER_SIZE) and { now, stored, values }
end
