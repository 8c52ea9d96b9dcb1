-- Copies a page of a lane of scopes to the scopes around this one, which left those out while their queue was paused.
-- ARGV: layout, the lane, a cursor that is 0 at first. Gives the next cursor.

-- include workflow/store/lib/writes.lua

local lane = ARGV[2]
local cursor, page = unpack(call('ZSCAN', lane_key(lane), ARGV[3], 'COUNT', '200'))
for _, outer in ipairs(outer_stems) do
  for i = 1, #page, 2 do
    call('ZADD', outer .. ':lane:' .. lane, 'NX', page[i + 1], page[i])
  end
  relist(outer, lane)
end
return cursor
