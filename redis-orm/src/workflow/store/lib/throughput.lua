-- Counts of attempts. A scope has a hash for each hour, whose fields are a minute, a colon and an outcome's number.

-- include workflow/store/lib/partition.lua
-- include workflow/store/lib/whole.lua

-- Both are counted from the epoch.
local this_minute, this_hour = math.floor(now / 60000), math.floor(now / 3600000)

local function throughput_key(owner, hour)
  return owner .. ':throughput:' .. hour
end
