-- Reading schedules. Each is a hash, and is named in `schedules`. Names are escaped.

-- include workflow/store/lib/partition.lua
-- include workflow/store/lib/whole.lua

local schedules = stem .. ':schedules'

local function schedule_key(name)
  return stem .. ':schedule:' .. name
end

-- A schedule's fields and values. There are none if it is absent, or if its key has another type.
local function schedule_fields(name)
  local fields = redis.pcall('HGETALL', schedule_key(name))
  return fields.err and {} or fields
end
