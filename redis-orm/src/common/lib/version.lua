-- A version is a random token in a key that expires. What it stands for has not changed while the key has it.

-- Gives the version at `key`, which becomes `token` if there is none. The key then lasts for `lifetime`
-- milliseconds or more, but not past the time `latest`, if that is given.
local function pin_version(key, token, now, lifetime, latest)
  latest = latest or math.huge
  -- The deadline moves seldom, since each move makes every process drop its copies in memory.
  local needed = math.min(now + lifetime, latest)
  -- Some servers write a round Lua number with an exponent, which is no time to them.
  local granted = string.format('%.0f', math.min(now + 2 * lifetime, latest))
  local version = redis.pcall('GET', key)
  if type(version) ~= 'string' or #version ~= #token then
    redis.call('SET', key, token, 'PXAT', granted)
    return token
  end
  if redis.call('PEXPIRETIME', key) < needed then redis.call('PEXPIREAT', key, granted) end
  return version
end
