-- The start of every script. KEYS[1] is the hash of a catalogue, or of one scope in a partition, and the stem of
-- every other key. ARGV[1] is the caller's layout: the format's version and the number of partitions.

local call, sub, byte, pack_bytes, unpack_bytes = redis.call, string.sub, string.byte, struct.pack, struct.unpack
local stem, unpack = KEYS[1], unpack

-- The layout is false if the hash does not exist. The paused queues have a slash on each side.
local layout, paused_here, stored_leftovers = unpack(call('HMGET', stem, 'layout', 'paused', 'leftovers'))
if layout and layout ~= ARGV[1] then
  return redis.error_reply('LAYOUT ' .. layout)
end

-- Entries of lists from up to this time may be left over from a stopped or deleted run, or be there twice.
local leftovers = tonumber(stored_leftovers) or 0

-- Holds the record of each running task, which stands in for the one in its run, and the tasks of each lease.
local claims = stem .. ':claims'

-- The index of a workflow's runs that have a status, and perhaps a link: `name` is those, parted by colons.
local function runs_key(name)
  return stem .. ':runs:' .. name
end

-- Milliseconds since the epoch. The fraction keeps tasks in the order in which they were queued.
local now = CLOCK[1] * 1000 + CLOCK[2] / 1000
