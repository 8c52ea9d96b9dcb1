-- Adds to this minute's counts of some scopes of one partition. A scope that has been cleared is left so.
-- ARGV: layout, then for each scope its stem and its three counts.

-- include workflow/store/lib/tolerant.lua
-- include workflow/store/lib/throughput.lua

for i = 2, #ARGV, 4 do
  if call('EXISTS', ARGV[i]) == 1 then
    local key = throughput_key(ARGV[i], this_hour)
    for outcome = 1, 3 do
      if ARGV[i + outcome] ~= '0' then
        call('HINCRBY', key, this_minute .. ':' .. outcome, ARGV[i + outcome])
      end
    end
    call('PEXPIREAT', key, whole((this_hour + THROUGHPUT_HOURS + 1) * 3600000))
  end
end
