-- Reads a page of a job's items or occurrences. A page of items stops early at 1 MiB.
-- ARGV: layout, id, slot, what (`all`, `failed`, `outputs` or `occurrences`), offset, count.
-- Gives nil if the run is absent. An item is its position, record, output, errors, progress and value.
-- luacheck: read globals call sub unpack_bytes FAN run find annex

if not find(ARGV[2]) then
  return false
end
local slot, what, from = ARGV[3], ARGV[4], tonumber(ARGV[5])
local last = from + ARGV[6] - 1
if what == 'occurrences' then
  return call('LRANGE', annex('errors', slot), from, last)
end

local key, failed, positions = annex('items', slot), annex('failed', slot), {}
if what == 'failed' then
  positions = call('ZRANGE', failed, from, last)
else
  local fan = call('HGET', run.key, 'f' .. slot)
  for position = from, math.min(last, (fan and unpack_bytes(FAN, fan) or 0) - 1) do
    positions[#positions + 1] = tostring(position)
  end
end

local rows, bytes = {}, 2 ^ 20
for i, item in ipairs(positions) do
  local row = call('HMGET', key, item, 'o' .. item, 'e' .. item, 'p' .. item, what == 'outputs' and '' or 'v' .. item)
  -- It failed before a `resume`, and is due again.
  if row[1] and sub(row[1], 1, 1) == 'F' and not call('ZSCORE', failed, item) then
    row[1] = false
  end
  rows[i] = { tonumber(item), unpack(row) }
  bytes = bytes - #(row[2] or '') - #(row[3] or '') - #(row[5] or '')
  if bytes <= 0 then
    break
  end
end
return rows
