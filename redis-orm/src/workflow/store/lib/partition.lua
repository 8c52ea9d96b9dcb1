-- The start of every script. KEYS[1] is the hash of a catalogue, or of one scope in a partition, and the stem of
-- every other key. ARGV[1] is the caller's layout: the format's version and the number of partitions.

local call, sub, pack_bytes, unpack_bytes = redis.call, string.sub, struct.pack, struct.unpack
local stem, unpack = KEYS[1], unpack

-- The layout is false if the hash does not exist. The paused queues have a slash on each side.
local layout, paused_here = unpack(call('HMGET', stem, 'layout', 'paused'))
if layout and layout ~= ARGV[1] then
  return redis.error_reply('LAYOUT ' .. layout)
end

-- Milliseconds since the epoch. The fraction keeps tasks in the order in which they were queued.
local now = CLOCK[1] * 1000 + CLOCK[2] / 1000
