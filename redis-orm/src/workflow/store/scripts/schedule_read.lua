-- Reads schedules.
-- ARGV: layout, their names. Gives the time, and the fields of each.

-- include workflow/store/lib/schedule.lua

local found = {}
for i = 2, #ARGV do
  found[i - 1] = schedule_fields(ARGV[i])
end
return { math.floor(now), found }
