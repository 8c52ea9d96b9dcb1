-- Stores some items of a fan-out, unless earlier ones are missing. It is safe to repeat.
-- ARGV: layout, task, token, the position of the first, then fields and values.
-- Gives nil if the token no longer holds the task; else 1 if the run is still going, and how many
-- items this claim has stored.

-- include workflow/store/lib/tolerant.lua
-- include workflow/store/lib/task.lua

local token, first = ARGV[3], tonumber(ARGV[4])
if not held(ARGV[2], token) then
  return false
end

local key = job_key('items', task.position)
local tally = call('HGET', key, 'n') or ''
local stored = sub(tally, 1, #token) == token and tonumber(sub(tally, #token + 1)) or 0
if stored == first then
  stored = stored + (#ARGV - 4) / 2
  note_job_keys()
  call('HSET', key, 'n', token .. stored, unpack(ARGV, 5))
end
return { run.status == RUN_RUNNING and 1 or 0, stored }
