-- Estimates the memory that a run holds, with the items, steps and recoverable errors of its jobs.
-- ARGV: layout, id, the number of its jobs. Gives the bytes, or nil if the run is absent.

-- include workflow/store/lib/run.lua

if not find(ARGV[2]) then
  return false
end
local bytes = call('MEMORY', 'USAGE', run.key)
for position = 0, ARGV[3] - 1 do
  for _, kind in ipairs({ 'items', 'steps', 'errors' }) do
    bytes = bytes + (call('MEMORY', 'USAGE', job_key(kind, position)) or 0)
  end
end
return bytes
