-- Pauses or unpauses a queue, in a catalogue or in one partition of a scope.
-- ARGV: layout, the queue, 1 to pause it, 1 if the key is a partition's.
-- After unpausing it in a nested scope, it gives that scope's lanes of scopes for the queue, for show_scopes.lua.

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

local lanes_of_scopes = {}
if ARGV[3] ~= '1' and ARGV[4] == '1' then
  -- The scopes around this one have left the queue's lanes out.
  for _, lane in ipairs(outer_stems[1] and call('ZRANGE', directory, '0', '-1') or {}) do
    if is_paused(lane, '/' .. ARGV[2] .. '/') then
      touched[lane], lanes_of_scopes[#lanes_of_scopes + 1] = true, is_of_scopes(lane) and lane or nil
    end
  end
  commit()
  tell_workers(stem, WAKE_LOOK)
end
return lanes_of_scopes
