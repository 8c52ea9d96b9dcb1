-- Reads a scope's counts.
-- ARGV: layout, how many minutes to look back. Gives this minute, and the fields of each hour since then.

-- include workflow/store/lib/throughput.lua

local hours = {}
for hour = math.floor((this_minute - ARGV[2]) / 60), this_hour do
  hours[#hours + 1] = call('HGETALL', throughput_key(stem, hour))
end
return { this_minute, hours }
