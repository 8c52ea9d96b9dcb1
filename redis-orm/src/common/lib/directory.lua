-- A directory is a sorted set of names, each scored by the time until which it is listed.

-- Removes the names whose time has come, and lets the directory expire with the last of the others.
local function trim_directory(directory, now)
  redis.call('ZREMRANGEBYSCORE', directory, '-inf', now)
  local last = tonumber(redis.call('ZRANGE', directory, -1, -1, 'WITHSCORES')[2] or 'inf')
  if last == math.huge then
    redis.call('PERSIST', directory)
  else
    redis.call('PEXPIREAT', directory, string.format('%.0f', last))
  end
end
