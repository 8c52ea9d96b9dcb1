-- Pauses or unpauses a queue, in a catalogue or in one partition of a scope.
-- ARGV: layout, the queue, 1 to pause it, 1 if the key is a partition's.

-- include workflow/store/lib/writes.lua

local queues = { '' }
for queue in string.gmatch(paused_here or '', '[^/]+') do
  queues[#queues + 1] = queue ~= ARGV[2] and queue or nil
end
queues[#queues + 1] = ARGV[3] == '1' and ARGV[2] or nil
if queues[2] then
  call('HSET', stem, 'layout', ARGV[1], 'paused', table.concat(queues, '/') .. '/')
else
  call('HDEL', stem, 'paused')
end
if ARGV[3] ~= '1' and ARGV[4] == '1' then
  tell_workers(stem, WAKE_LOOK)
end
