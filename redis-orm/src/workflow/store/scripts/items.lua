-- Reads a page of a job's items or occurrences. A page of items stops early at 1 MiB.
-- ARGV: layout, id, the job's position, one of the PAGE_ constants, offset, count.
-- Gives nil if the run is absent. An item is its position, record, output, errors, progress, value and child.

-- include workflow/store/lib/task.lua

if not find(ARGV[2]) then
  return false
end
local position, what, from = ARGV[3], ARGV[4], tonumber(ARGV[5])
local last = from + ARGV[6] - 1
if what == PAGE_OCCURRENCES then
  return call('LRANGE', job_key('errors', position), from, last)
end

local key, failed, positions = job_key('items', position), job_key('failed', position), {}
if what == PAGE_FAILED_ITEMS then
  positions = call('ZRANGE', failed, from, last)
else
  local counts = call('HGET', run.key, 'f' .. position)
  for item = from, math.min(last, (counts and unpack_bytes(FAN_OUT, counts) or 0) - 1) do
    positions[#positions + 1] = tostring(item)
  end
end

local rows, bytes = {}, 2 ^ 20
for i, item in ipairs(positions) do
  local value_field = what == PAGE_OUTPUTS and '' or 'v' .. item
  local row = call('HMGET', key, item, 'o' .. item, 'e' .. item, 'p' .. item, value_field, 'k' .. item)
  row[1] = record_of(run.id .. position .. '.' .. item, row[1])
  -- A failed item that is no longer listed as failed has been resumed, and is pending again.
  if row[1] and sub(row[1], 1, 1) == TASK_FAILED and not call('ZSCORE', failed, item) then
    row[1] = false
  end
  rows[i] = { tonumber(item), unpack(row) }
  bytes = bytes - #(row[2] or '') - #(row[3] or '') - #(row[5] or '')
  if bytes <= 0 then
    break
  end
end
return rows
