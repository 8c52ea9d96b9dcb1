-- Extends leases, and checks that their tasks are still wanted.
-- ARGV: layout, the lease's length, then for each task its name and its lease.
-- Gives, for each task, 1 if it should go on.

-- include workflow/store/lib/task.lua
-- include workflow/store/lib/writes.lua

local renewed, wanted = {}, {}
for i = 3, #ARGV, 2 do
  local lease = ARGV[i + 1]
  if not renewed[lease] and call('HEXISTS', claims, lease) == 1 then
    add_timed(lease_lane(lease), math.ceil(now + ARGV[2]), lease)
  end
  renewed[lease] = true
  wanted[#wanted + 1] = held(ARGV[i], lease_token(lease)) and run.status == RUN_RUNNING and 1 or 0
end
commit()
return wanted
