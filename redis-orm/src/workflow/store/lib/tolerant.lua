-- Keeps a script that writes from stopping halfway, which would leave its earlier writes in place.
-- Including this file replaces `call`.

-- include workflow/store/lib/partition.lua

local CREATES_ITS_KEY = { HSET = true, HINCRBY = true, RPUSH = true, ZADD = true }
local try, type = redis.pcall, type

-- The error of a command that Redis refused for any reason but its key's type.
local refusal = false

-- A key of the wrong type has already lost what the library kept there, so it counts as absent.
-- If the key must be written, the foreign value is moved aside first.
function call(command, key, ...)
  local reply = try(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then
    return reply
  elseif not string.find(reply.err, 'WRONGTYPE', 1, true) then
    refusal = reply
    error(refusal)
  elseif not CREATES_ITS_KEY[command] then
    return redis.call(command, stem .. ':absent', ...)
  end
  redis.log(redis.LOG_WARNING, 'redis-orm: ' .. key .. ' has the wrong type, and is renamed to end in :foreign')
  redis.call('RENAME', key, key .. ':foreign')
  return redis.call(command, key, ...)
end

-- Calls `action` for one run of a batch, so that a damaged value fails that run alone. Gives whether
-- the action ended, and its first two results.
local function isolate(action, ...)
  local ended, result, detail = pcall(action, ...)
  if refusal then
    error(refusal)
  end
  return ended, result, detail
end
