-- Sets when a limit is next watched, or ends its watch, unless a task has parked since the watch was taken.
-- ARGV: layout, the watch, the time that taking it left, the wait or nothing.

-- include workflow/store/lib/writes.lua

if call('ZSCORE', lane_key(LANE_WATCHES), ARGV[2]) == ARGV[3] then
  if ARGV[4] then
    add_timed(LANE_WATCHES, now + ARGV[4], ARGV[2])
  else
    remove_timed(LANE_WATCHES, ARGV[2])
  end
elseif ARGV[4] then
  touched[LANE_WATCHES] = true
  call('ZADD', lane_key(LANE_WATCHES), 'LT', now + ARGV[4], ARGV[2])
end
commit()
