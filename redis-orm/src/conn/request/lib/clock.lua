-- The server's time, for the scripts that use it. It is read first, so a user who may not call TIME
-- gets an error before anything is written.

local CLOCK = redis.call('TIME')

-- Whole milliseconds since the epoch.
local NOW = CLOCK[1] * 1000 + math.floor(CLOCK[2] / 1000)
